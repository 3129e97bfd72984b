"""A table's numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.spelling import means_missing, normalise_text
from uncertainty_core.inputs.tables.read import Table
from uncertainty_core.inputs.tables.workbook import cell_error

_WITH_POINT = re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?", re.ASCII)
_GROUP_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_SWAPPED = str.maketrans(",.", ".,")
Readings = tuple[float | None, float | None]
"""What a cell means with a decimal point, and with a decimal comma."""


def read_numbers(
    table: Table, columns: Sequence[int], optional: int | None = None
) -> NDArray[np.float64]:
    """``(rows, columns)``. What 1,234 means is told by its column, or else by the rest.

    Args:
        optional: A column in which a missing value is NaN, and no error.
    """
    if not table.lines:
        raise InputError(f"{table.name} has no rows below its header. Add some.")
    readings = [list(map(_readings, table.cells(column))) for column in columns]
    marks = list(map(_marks, readings))
    values = [
        _values(table, column, cells, own or set().union(*marks), column == optional)
        for column, cells, own in zip(columns, readings, marks, strict=True)
    ]
    return np.array(values).T


def is_number(cell: str) -> bool:
    return _readings(cell) != (None, None)


def _values(
    table: Table, column: int, readings: list[Readings], marks: set[int], optional: bool
) -> list[float]:
    values = []
    for (line, _), cell, both in zip(table.lines, table.cells(column), readings, strict=True):
        possible = set(both) - {None}
        if len(possible) == 2 and (len(marks) == 1 or (not marks and "," not in cell)):
            possible = {both[min(marks, default=0)]}
        if optional and means_missing(cell):
            possible = {math.nan}
        if len(possible) != 1:
            where = f'{table.name}, row {line}, column "{table.header[column]}",'
            raise InputError(f"{where} {_complaint(cell, both)}")
        values.append(possible.pop())
    return values  # type: ignore[return-value]


def _complaint(cell: str, both: Readings) -> str:
    if not cell:
        return "is empty. Fill it in, or remove the row."
    if error := cell_error(cell):
        return error
    if both == (None, None):
        shown = normalise_text(cell)[:40]
        return f'holds "{shown}", which is not a number. Correct it, or remove the row.'
    return (
        f'holds "{cell}", which could be {both[0]:g} or {both[1]:g}. '
        "Save the table with decimal points, and without thousands separators."
    )


def _marks(readings: list[Readings]) -> set[int]:
    """0 if some cell can only have a decimal point, and 1 if some can only have a comma."""
    return {1 - both.index(None) for both in readings if both.count(None) == 1}


def _readings(cell: str) -> Readings:
    text = _GROUP_GAP.sub("", cell.replace("−", "-"))
    return _number(text), _number(text.translate(_SWAPPED))


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "")) if _WITH_POINT.fullmatch(text) else math.nan
    except ValueError:  # a sign or a point alone
        return None
    return value if abs(value) < 1e30 else None  # beyond that, float32 would overflow
