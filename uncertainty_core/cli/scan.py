"""``doubtmap scan``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from uncertainty_core.cli import options
from uncertainty_core.cli.console import progress_display, say
from uncertainty_core.errors import InputError


def scan(
    data: options.Data,
    model_name: options.ModelName,
    out: Annotated[Path | None, Option(help="The CSV file to write. [default: stdout]")] = None,
    split: Annotated[
        str | None, Option(metavar="train|val|test", help="Only this part of the set.")
    ] = None,
    fit: options.Fit = "resize",
    preset: options.Preset = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Score every image of a data set, a CSV row each."""
    from uncertainty_core.analysis.scan import scan_dataset, tabulate
    from uncertainty_core.api.models import load_model
    from uncertainty_core.backend.cluster.connect import connect
    from uncertainty_core.figures.spreadsheet import to_csv
    from uncertainty_core.files import replace_file
    from uncertainty_core.inputs.datasets.read import read_dataset

    options.check_table_file(out, data)
    factory = options.import_factory(model_factory)
    model = load_model(model_name, "cpu" if cluster else device, factory=factory)
    with progress_display(announce=False) as progress:
        dataset = read_dataset(data, download=download, progress=progress)
        if split:
            dataset = dataset.of(item for item in dataset.items if item.split == split)
            if not dataset.items:
                raise InputError(f'{dataset.name} has no "{split}" split. Leave out --split.')
        if cluster:
            replicas = connect(cluster)
            from uncertainty_core.backend.cluster.scan import score_on_cluster

            scored = score_on_cluster(replicas, model, dataset, fit, preset, progress)
            result = tabulate(model, *scored)
        else:
            result = scan_dataset(model, dataset, fit=fit, preset=preset, progress=progress)
    if out:
        replace_file(out, to_csv(result.table))
    else:
        sys.stdout.buffer.write(to_csv(result.table))
    for line in filter(None, (*result.notes, result.summary(), model.spec.about.notice)):
        say(line)
