"""What a regressor is asked about: a table's rows, or images, perhaps with their true values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import units_of
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.bundles.regressor_spec import RegressorSpec
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Dataset
from uncertainty_core.inputs.datasets.manifest import COLUMNS, manifest_items
from uncertainty_core.inputs.datasets.read import is_table, read_dataset
from uncertainty_core.inputs.numbers import read_numbers
from uncertainty_core.inputs.read import read_file
from uncertainty_core.inputs.tables import Table, parse_table
from uncertainty_core.networks.preprocessing import stack


@dataclass(frozen=True, eq=False)
class Cases:
    """Every array has an entry per case.

    Attributes:
        source: Numbers under ``columns``, or else the items of a data set.
        names: Row numbers in the file, or the images' names.
        units: The same for cases that must not be split apart: a subject's, or identical rows.
        splits: "train", "val", "test", or "" where none is given.
    """

    name: str
    source: Array
    columns: tuple[str, ...]
    names: Array
    targets: Array | None
    units: Array
    splits: Array

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Array | slice) -> Self:
        arrays = {k: x[rows] for k, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def part(self, split: str) -> Self:
        return self.take(self.splits == split)

    def batches(self, size: int) -> Iterator[Self]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def inputs(self, spec: RegressorSpec) -> Tensor:
        if spec.pictures:
            return stack([spec.pictures.preprocessing.fit(item.read()) for item in self.source])
        return torch.from_numpy(self.source).float()


def training_cases(path: Path, target: str, ignore: Sequence[str]) -> Cases:
    """A manifest if the table has a column of paths. Otherwise all other columns are inputs."""
    table = parse_table(path.name, read_file(path), {target: [target]})
    if unknown := [name for name in ignore if table.place(name) is None]:
        raise InputError(f'{path.name} has no column "{unknown[0]}" to ignore. Check the name.')
    left_out = {table.place(name) for name in (target, *ignore)}
    if table.place(*COLUMNS["path"]) not in (None, *left_out):
        return _image_cases(path, target)
    left_out |= {table.place("split"), table.place(*COLUMNS["subject"])}
    columns = [name for place, name in enumerate(table.header) if name and place not in left_out]
    if not columns:
        raise InputError(f"{path.name} has no column beside {target} to learn from. Add some.")
    try:
        return _row_cases(table, columns, target)
    except InputError as error:
        raise InputError(f"{error} To leave out a whole column, use --ignore.") from error


def cases_for(spec: RegressorSpec, source: str | Path) -> Cases:
    """A file or data set for a trained model. It need not have the target."""
    path = Path(source).expanduser()
    if spec.pictures:
        return (
            _image_cases(path, spec.target) if is_table(path) else image_cases(read_dataset(source))
        )
    if path.is_dir():
        raise InputError(f"{path.name} is a folder, and this model takes a table. Give a CSV file.")
    return uploaded_cases(spec, path.name, read_file(path))


def uploaded_cases(spec: RegressorSpec, name: str, content: bytes) -> Cases:
    columns = [column.name for column in spec.columns]
    return _row_cases(parse_table(name, content, {x: [x] for x in columns}), columns, spec.target)


def frame_cases(spec: RegressorSpec, frame: pd.DataFrame) -> Cases:
    """Through the same reader as a file, so with the same checks. Its header is row 1."""
    content = frame.drop(columns=spec.target, errors="ignore").to_csv(index=False, na_rep="NaN")
    return uploaded_cases(spec, "The table", content.encode())


def image_cases(data: Dataset, values: dict[str, float] | None = None) -> Cases:
    """Unreadable images are left out, with a warning. ``values`` are the labels' numbers."""
    data = data.of(item for item, _ in data.images())
    if not data.items:
        raise InputError(f"No image in {data.name} can be read. Check the paths.")
    source = np.fromiter(data.items, object)
    names, splits = (
        np.array([getattr(x, field) or "" for x in source]) for field in ("name", "split")
    )
    targets = np.array([values[item.label] for item in source]) if values else None
    return Cases(data.name, source, (), names, targets, units_of(data), splits)


def _image_cases(path: Path, target: str) -> Cases:
    table = parse_table(path.name, read_file(path), {"path": COLUMNS["path"]})
    place = _filled(table, target)
    values = (
        None
        if place is None
        else dict(zip(table.cells(place), read_numbers(table, [place])[:, 0], strict=True))
    )
    return image_cases(Dataset(path.stem, tuple(manifest_items(path, label=target))), values)


def _row_cases(table: Table, columns: Sequence[str], target: str) -> Cases:
    places = [table.place(name) for name in columns] + [_filled(table, target)]
    numbers = read_numbers(table, [place for place in places if place is not None])
    source, targets = numbers[:, : len(columns)], None if places[-1] is None else numbers[:, -1]
    rows = table.rows({name: COLUMNS[name] for name in ("split", "subject")}, required=())
    for line, row in rows:
        if row.get("split", "train").lower() not in SPLIT_NAMES:
            raise InputError(
                f'{table.name}, row {line}, has the split "{row["split"]}". '
                "Write train, val or test."
            )
    splits = np.array([SPLIT_NAMES.get(row.get("split", "").lower(), "") for _, row in rows])
    twins = np.unique(source, axis=0, return_inverse=True)[1].ravel()
    units = np.array(
        [row.get("subject", f"#{twin}") for (_, row), twin in zip(rows, twins, strict=True)]
    )
    lines = np.array([line for line, _ in rows])
    return Cases(Path(table.name).stem, source, tuple(columns), lines, targets, units, splits)


def _filled(table: Table, heading: str) -> int | None:
    """A column that is wholly empty is still to be predicted."""
    place = table.place(heading)
    return place if place is not None and any(table.cells(place)) else None
