"""The sheets of an Excel or OpenDocument workbook, as text."""

import io
import re
import zipfile

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.isolation import isolated

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""

_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(name: str, content: bytes) -> dict[str, list[Line]]:
    """The rows that are not blank, for each sheet that has some. A formula gives its result."""
    return isolated(f"The workbook {name}", _sheets, name, content)


def _sheets(name: str, content: bytes) -> dict[str, list[Line]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if content.startswith(b"PK"):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        limits.check_bytes(name, sum(member.file_size for member in members))
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title)
            limits.check_rows(name, sheet.height - limits.MAX_TITLE_ROWS)
            rows = sheet.to_python(skip_empty_area=False)
            lines = [(number, list(map(_text, row))) for number, row in enumerate(rows, start=1)]
            sheets[title] = [line for line in lines if any(line[1])]
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be opened as an Excel workbook ({reason(error)}). "
            "Save it again, without a password, or as CSV."
        ) from error
    return {title: lines for title, lines in sheets.items() if lines}


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # A stored 1.234 is never 1234, whatever separators the sheet's text has.
    return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
