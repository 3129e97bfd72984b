"""What a regressor is asked about: a table's rows, or images, perhaps with their true values."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import units_of
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.datasets import manifest
from uncertainty_core.inputs.datasets.dataset import Dataset, merged_subjects
from uncertainty_core.inputs.datasets.read import is_table, read_dataset
from uncertainty_core.inputs.spelling import means_missing, normalise_text, whole_number
from uncertainty_core.inputs.tables.numbers import is_number, read_numbers
from uncertainty_core.inputs.tables.read import (
    Table,
    heading_key,
    parse_table,
    read_table,
    rows_named,
)
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, silent
from uncertainty_core.tasks.regression.regressor import Regressor, RegressorSpec

_UNNAMED = re.compile(r"Unnamed: [0-9]+(\.[0-9]+)*|\.\.\.[0-9]+")  # by pandas, and by R
_LIKE_INDEX = {"index", "level0", "indexlevel0", "id", "row", "rowid", "rownames", "#"}
_NUMBERING = re.compile(r"(?i:[ _.-]id|^(s|sr|sl|serial)[ _.]*no\.?)$|[a-z](Id|ID)$")
_SIGN = re.compile(r"[-.](?=[0-9])")  # t-1 need not be t1, nor PM2.5 PM25


def _role_columns(table: Table, taken: Collection[int | None]) -> dict[str, int | None]:
    """The columns that say how to split the rows, unless they are ``taken`` for something else."""
    theirs = [table.header[place] for place in taken if place is not None]
    free = Table(table.name, [x if x not in theirs else "" for x in table.header], table.lines)
    places = {name: free.column(*manifest.COLUMNS[name]) for name in ("split", "subject")}
    if places["split"] is not None and all(map(is_number, table.cells(places["split"]))):
        places["split"] = None  # a measurement, such as a split time
    return places


def _input_columns(table: Table, taken: Collection[int | None]) -> list[str]:
    """All that are not ``taken``, but for row numbers and columns without a name."""
    roles = {place: name for name, place in _role_columns(table, taken).items()}
    columns, left_out = [], []
    for place, heading in enumerate(table.header):
        if place in taken or not (heading or any(table.cells(place))):
            continue
        if place in roles:
            left_out.append(f'"{heading}" (each row\'s {roles[place]})')
        elif not heading:
            left_out.append(f"column {place + 1} (it has no name)")
        elif _UNNAMED.fullmatch(heading) or _is_index(heading, table.cells(place)):
            left_out.append(f'"{heading}" (an index)')
        else:
            columns.append(heading)
            if _counts_rows(table.cells(place)):
                warn(
                    f'"{heading}" numbers the rows of {table.name}. If it is no input, --ignore it.'
                )
    if left_out:
        warn(
            f"Left {counted(len(left_out), 'column')} of {table.name} out of the inputs: "
            f"{some(left_out)}. To learn from one, give it another name."
        )
    counts = Counter(table.header)
    if twice := [name for name in columns if counts[name] > 1]:
        raise InputError(f'{table.name} has two columns called "{twice[0]}". Rename one.')
    folded = Counter(heading.casefold() for heading in table.header)
    if twins := [x for x in table.header if x and folded[x.casefold()] > 1]:
        warn(f"The columns {some(twins)} of {table.name} differ only in case, and are kept apart.")
    return columns


def _is_index(heading: str, cells: list[str]) -> bool:
    """A name is not enough: a refractive index is an input."""
    if heading_key(heading) not in _LIKE_INDEX and not _NUMBERING.search(heading):
        return False
    return all(whole_number(cell).isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def _counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


@dataclass(frozen=True, eq=False)
class Cases:
    """Every array has an entry per case.

    Attributes:
        source: Numbers under ``columns``, or else the items of a data set.
        names: Row numbers in the file, or the images' names.
        targets: NaN for a case that has none.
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

    def with_targets(self, target: str) -> Self:
        """The cases that can be learnt from or measured on."""
        if self.targets is None or not (blank := np.isnan(self.targets)).any():
            return self
        noun = "row" if self.columns else "image"
        warn(
            f"Left out {counted(blank.sum(), noun)} of {self.name} with no {target}: "
            f"{some(map(str, self.names[blank]))}."
        )
        return self.take(~blank)

    def batches(self, model: Regressor, progress: Progress = silent) -> Iterator[Tensor]:
        size = model.batch_size
        for start in range(0, len(self), size):
            progress("Scoring", start / len(self))
            yield self.take(slice(start, start + size)).inputs(model.spec)

    def inputs(self, spec: RegressorSpec) -> Tensor:
        if spec.pictures:
            return stack([spec.pictures.preprocessing.fit(item.read()) for item in self.source])
        return torch.from_numpy(self.source).float()


def training_cases(path: Path, target: str, ignore: Sequence[str]) -> Cases:
    """A manifest if the table has a column of paths. Otherwise all other columns are inputs."""
    table = read_table(path, {target: [target]})
    places = {name: table.column(name, beside=_others(table, name)) for name in (target, *ignore)}
    if unknown := [name for name, place in places.items() if place is None]:
        raise InputError(f'{path.name} has no column "{unknown[0]}" to ignore. Check the name.')
    taken = set(places.values())
    if manifest.path_column(table, path.parent) not in (None, *taken):
        return _image_cases(table, path, target).with_targets(target)
    columns = _input_columns(table, taken)
    if not columns:
        raise InputError(f"{path.name} has no column beside {target} to learn from. Add some.")
    try:
        return _row_cases(table, columns, target, taken).with_targets(target)
    except InputError as error:
        raise InputError(f"{error} To leave out a whole column, use --ignore.") from error


def cases_for(spec: RegressorSpec, source: str | Path) -> Cases:
    """A file or data set for a trained model. It need not have the target."""
    path = Path(source).expanduser()
    if spec.pictures and is_table(path):
        return _image_cases(read_table(path, {"path": manifest.COLUMNS["path"]}), path, spec.target)
    if spec.pictures:
        return image_cases(read_dataset(source))
    if path.is_dir():
        raise InputError(f"{path.name} is a folder, and this model takes a table. Give a CSV file.")
    return _model_cases(spec, read_table(path, {x.name: [x.name] for x in spec.columns}))


def uploaded_cases(spec: RegressorSpec, name: str, content: bytes) -> Cases:
    return _model_cases(spec, parse_table(name, content, {x.name: [x.name] for x in spec.columns}))


def frame_cases(spec: RegressorSpec, frame: pd.DataFrame) -> Cases:
    """With the same checks as a file. Its header is row 1, and every row of it counts."""
    columns = [column.name for column in spec.columns]
    header = [normalise_text(str(heading)) for heading in frame.columns]
    wanted = set(map(heading_key, columns))
    used = [place for place, heading in enumerate(header) if heading_key(heading) in wanted]
    rows = frame.iloc[:, used].to_numpy(object).tolist()
    lines = [(n, [str(cell).strip() for cell in row]) for n, row in enumerate(rows, start=2)]
    return _row_cases(Table("The table", [header[place] for place in used], lines), columns, None)


def image_cases(data: Dataset, values: dict[str, float] | None = None) -> Cases:
    """Unreadable images are left out, with a warning. ``values`` are the labels' numbers."""
    data = data.of(item for item, _ in data.images())
    if not data.items:
        raise InputError(f"No image in {data.name} can be read. Check the paths.")
    source = np.fromiter(data.items, object)
    names = np.array([item.name for item in source])
    splits = np.array([item.split or "" for item in source])
    targets = np.array([values[item.label or ""] for item in source]) if values else None
    return Cases(data.name, source, (), names, targets, units_of(data), splits)


def _image_cases(table: Table, path: Path, target: str) -> Cases:
    place, values = _filled(table, table.column(target, beside=_others(table, target))), None
    if place is not None:
        numbers = read_numbers(table, [place], optional=place)[:, 0]
        values = dict(zip(table.cells(place), numbers, strict=True))
    roles = manifest.manifest_columns(table, path.parent)
    places = {role: None if own == place else own for role, own in roles.items()}
    if places["path"] is None:
        raise InputError(f"{path.name} has no column of paths beside {target}. Add one.")
    items = manifest.manifest_items(table, places | {"label": place}, path.parent)
    usual = merged_subjects(path.name, [item.subject for item in items if item.subject])
    items = [replace(item, subject=usual.get(item.subject or "")) for item in items]
    return image_cases(Dataset(path.stem, tuple(items)), values)


def _model_cases(spec: RegressorSpec, table: Table) -> Cases:
    cases = _row_cases(table, [column.name for column in spec.columns], spec.target)
    if cases.targets is not None and (blank := np.isnan(cases.targets)).any():
        rows = rows_named(cases.names[blank].tolist())
        warn(f"{table.name} has no {spec.target} in {rows}, so no true value is given there.")
    return cases


def _row_cases(
    table: Table, columns: Sequence[str], target: str | None, ignored: Collection[int | None] = ()
) -> Cases:
    wanted = [*columns, *([target] if target else [])]
    inputs = _input_places(table, columns, wanted)
    place = _filled(table, table.column(target, beside=wanted)) if target else None
    place = None if place in inputs else place
    numbers = read_numbers(table, inputs if place is None else [*inputs, place], optional=place)
    source, targets = numbers[:, : len(columns)], None if place is None else numbers[:, -1]
    rows = table.rows(_role_columns(table, {*inputs, place, *ignored}))
    splits = np.array([manifest.split_of(table, row) or "" for row in rows])
    usual = merged_subjects(table.name, [row["subject"] for _, row in rows if "subject" in row])
    twins = np.unique(source, axis=0, return_inverse=True)[1].ravel()
    subjects = (row.get("subject", "") for _, row in rows)
    units = np.array([usual.get(x, f"#{twin}") for x, twin in zip(subjects, twins, strict=True)])
    lines = np.array([line for line, _ in rows])
    return Cases(Path(table.name).stem, source, tuple(columns), lines, targets, units, splits)


def _input_places(table: Table, columns: Sequence[str], wanted: Sequence[str]) -> list[int]:
    places: dict[int, str] = {}
    for name in columns:
        place = table.column(name, beside=wanted)
        if place is None:
            raise InputError(f"{table.name} has no header row with the column {name}. Add that.")
        if place in places:
            raise InputError(
                f'The column "{table.header[place]}" of {table.name} could be "{places[place]}" or '
                f'"{name}". Give both, under those names.'
            )
        if _SIGN.findall(name) != _SIGN.findall(table.header[place]):
            warn(f'Took the column "{table.header[place]}" of {table.name} for "{name}".')
        places[place] = name
    return list(places)


def _others(table: Table, name: str) -> list[str]:
    """Where a column is spelt just as the user says, the others are not meant."""
    return table.header if name in table.header else []


def _filled(table: Table, place: int | None) -> int | None:
    """A column that is wholly empty is still to be predicted."""
    return None if place is None or all(map(means_missing, table.cells(place))) else place
