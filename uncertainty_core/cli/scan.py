"""``doubtmap scan``."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, say
from uncertainty_core.errors import InputError
from uncertainty_core.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

    from uncertainty_core.analysis.scan import ScoredDataset
    from uncertainty_core.detection.detector import Detector
    from uncertainty_core.inputs.datasets.dataset import Dataset
    from uncertainty_core.inputs.image import Image
    from uncertainty_core.regression.regressor import Regressor

    Scanned = tuple[pd.DataFrame, list[str]]


def scan(
    data: options.Data,
    model_name: options.ModelName,
    out: Annotated[
        Path | None, options.out_option("The CSV file to write. [default: stdout]")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="train|val|test", help="Only this part of the set.")
    ] = None,
    is_own: Annotated[
        bool | None,
        Option(
            "--own/--foreign",
            help="Whether the labels mean the model's classes. [default: judged from the images]",
        ),
    ] = None,
    fit: options.FitOption = "resize",
    preset: options.PresetOption = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Score every image of a data set, or every row of a table, as CSV."""
    from uncertainty_core.bundles.model import Model
    from uncertainty_core.figures.storage.spreadsheet import to_csv
    from uncertainty_core.files import replace_file
    from uncertainty_core.front.datasets import scan_dataset
    from uncertainty_core.regression.regressor import Regressor

    outputs.check_named_file(out, data)
    model = options.load(model_name, "cpu" if cluster else device, model_factory)
    if not isinstance(model, Model) and (
        cluster or preset == "paper" or fit != "resize" or is_own is not None
    ):
        raise InputError(
            "--ray, --preset, --fit, --own and --foreign are for classifiers. Leave them out."
        )
    with progress_display(announce=False) as progress:
        if isinstance(model, Regressor):
            table, lines = _regress(model, data, split, progress)
        elif isinstance(model, Model):
            images = _images(data, split, download, progress)
            remote = (cluster, _reader(data, split)) if cluster else None
            table, lines = _noted(
                scan_dataset(model, images, fit, preset, progress, remote)(is_own), is_own
            )
        else:
            table, lines = _detect(model, _images(data, split, download, progress), progress)
    if out:
        replace_file(out, to_csv(table))
    else:
        sys.stdout.buffer.write(to_csv(table))
    for line in filter(None, (*lines, model.spec.about.notice)):
        say(line)


def _images(source: str, split: str | None, download: bool, progress: Progress) -> "Dataset":
    from uncertainty_core.inputs.datasets.read import read_dataset

    data = read_dataset(source, download=download, progress=progress)
    data = data.of(item for item in data.items if split in (None, item.split))
    if not data.items:
        raise _no_split(data.name, split)
    return data


def _reader(source: str, split: str | None) -> "Callable[[], Dataset]":
    """For a Ray worker, whose working folder is not ours."""
    path = Path(source).expanduser()
    return partial(_images, str(path.absolute()) if path.exists() else source, split, False, silent)


def _noted(result: "ScoredDataset", is_own: bool | None) -> "Scanned":
    lines = list(result.notes)
    if is_own is None and result.ownership.has_labels and not result.ownership.is_reference:
        lines.append(f"{result.ownership.reason} To overrule that, add --own or --foreign.")
    return result.table, [*lines, result.summary()]


def _regress(model: "Regressor", source: str, split: str | None, progress: Progress) -> "Scanned":
    from uncertainty_core.analysis.score import share_unfamiliar
    from uncertainty_core.front.tasks import score_cases
    from uncertainty_core.regression.cases import cases_for

    cases = cases_for(model.spec, source)
    cases = cases.part(split) if split else cases
    if not cases:
        raise _no_split(cases.name, split)
    table = score_cases(model, cases, progress)
    return table, [f"{len(table):,} scored, {share_unfamiliar(table)}."]


def _detect(model: "Detector", data: "Dataset", progress: Progress) -> "Scanned":
    from uncertainty_core.front.tasks import boxes_table

    def images() -> "Iterator[tuple[str, Image]]":
        for done, (item, image) in enumerate(data.images()):
            progress("Finding objects", done / len(data))
            yield item.name, image

    table = boxes_table(model, images())
    return table, [f"{len(table):,} boxes in {table['image'].nunique():,} of {len(data):,} images."]


def _no_split(name: str, split: str | None) -> InputError:
    return InputError(f'{name} has no "{split}" split. Leave out --split.')
