"""The sheets of an Excel or OpenDocument workbook, as text."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.tables.error_cells import MERGED, UNSEEN
from uncertainty_core.inputs.tables.workbook_xml import expand_hidden_cells

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""

_Range = tuple[tuple[int, int], tuple[int, int]]  # a merged cell's first and last row and column
_Sheet = tuple[str, Iterable[Sequence[object]], Sequence[_Range]]
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(name: str, content: bytes) -> dict[str, list[Line]]:
    """The rows that are not blank, for each sheet that has some.

    A formula gives its result, and an error its text. A cell that is merged downwards counts in
    each of its rows.
    """
    return isolated(f"The workbook {name}", _sheets, name, content)


def _sheets(name: str, content: bytes) -> dict[str, list[Line]]:
    from python_calamine import CalamineError
    from xlrd import XLRDError

    sheets = {}
    try:
        found = _zipped(name, content) if content.startswith(b"PK") else _excel_97(content)
        for title, rows, merged in found:
            texts = ((number, list(map(_text, row))) for number, row in enumerate(rows) if row)
            filled = {number: row for number, row in texts if set(row) - {"", MERGED, UNSEEN}}
            limits.check_rows(name, len(filled) - limits.MAX_TITLE_ROWS - 1)
            _unmerge(filled, merged)
            sheets[title] = [(number + 1, row) for number, row in filled.items()]
    except (CalamineError, XLRDError) as error:
        raise InputError(
            f"{name} cannot be opened as an Excel workbook ({reason(error)}). "
            "Save it again, without a password, or as CSV."
        ) from error
    return {title: lines for title, lines in sheets.items() if lines}


def _zipped(name: str, content: bytes) -> Iterator[_Sheet]:
    from python_calamine import CalamineWorkbook

    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_bytes(name, sum(member.file_size for member in archive.infolist()))
    blank = UNSEEN if "xl/workbook.bin" in archive.namelist() else ""
    book = CalamineWorkbook.from_filelike(io.BytesIO(expand_hidden_cells(archive, name)))
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title)
        rows = (
            [blank if cell == "" else cell for cell in row] if row.count("") < len(row) else []
            for row in sheet.to_python(skip_empty_area=False)
        )
        # In the other formats, merged cells are marked already, and calamine refuses the question.
        merged = sheet.merged_cell_ranges if "xl/workbook.xml" in archive.namelist() else None
        yield title, rows, merged or []


def _excel_97(content: bytes) -> Iterator[_Sheet]:
    """By xlrd, since calamine would read the errors as blank."""
    import xlrd

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode)).removesuffix(" 00:00:00")
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    book = xlrd.open_workbook(file_contents=content, formatting_info=True)
    for sheet in book.sheets():
        merged = [((top, left), (end - 1, side - 1)) for top, end, left, side in sheet.merged_cells]
        yield sheet.name, (list(map(value, row)) for row in sheet.get_rows()), merged


def _unmerge(rows: dict[int, list[str]], merged: Sequence[_Range]) -> None:
    """One value cannot be that of two columns, so the later ones are marked."""
    for (top, left), (bottom, right) in merged:
        if top in rows and left < len(rows[top]):
            for row in filter(None, map(rows.get, range(top, bottom + 1))):
                covered = len(row[left + 1 : right + 1])
                row[left : right + 1] = [rows[top][left], *[MERGED] * covered]


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # A stored 1.234 is never 1234, whatever separators the sheet's text has.
    return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
