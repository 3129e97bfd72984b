"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.read import read_file

Row = tuple[int, dict[str, str]]
"""A line number, and the line's cells by column."""


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """The rows below the header, whatever the encoding, delimiter, title rows or column order.

    Args:
        columns: For each column of interest, the lower-case headings that mean it, best first.
        required: The columns that must be there, and filled in.
    """
    text = _decode(read_file(path))
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(
                f"{path.name} is no table ({reason(error)}). Save it as CSV."
            ) from error
        for start, (_, cells) in enumerate(lines[:20]):
            header = _header(cells, columns)
            if set(required) <= set(header):
                body = [line for line in lines[start + 1 :] if any(line[1])]
                return [_row(path, header, required, *line) for line in body]
    raise InputError(
        f"{path.name} has no header row with the columns {' and '.join(required)}. "
        "Add one, and save the file as CSV."
    )


def _header(cells: list[str], columns: Mapping[str, Sequence[str]]) -> list[str | None]:
    found = ["_".join(cell.casefold().split()) for cell in cells]
    header: list[str | None] = [None] * len(cells)
    for column, headings in columns.items():
        if heading := next((each for each in headings if each in found), None):
            header[found.index(heading)] = column
    return header


def _row(
    path: Path, header: list[str | None], required: Sequence[str], line: int, cells: list[str]
) -> Row:
    if any(cells[len(header) :]):
        raise InputError(
            f"{path.name}, row {line}, has more cells than the header. "
            "Put quotes around any cell that holds the separator."
        )
    row = {column: cell for column, cell in zip(header, cells, strict=False) if column and cell}
    for column in required:
        if column not in row:
            raise InputError(f"{path.name}, row {line}, has no {column}. Fill it in.")
    return line, row


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
