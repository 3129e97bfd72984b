"""The sheets of an Excel or OpenDocument workbook, as text."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.isolation import isolated

MERGED, UNCALCULATED, UNSEEN = "#MERGED!", "#UNCALCULATED!", "#UNSEEN!"
"""What stands in a workbook's cell where a spreadsheet would show no error of its own."""

_CAUSES = {
    MERGED: "is merged with another cell. Unmerge them, and fill in each.",
    UNCALCULATED: "is a formula with no saved result. Open the workbook, and save it again.",
    UNSEEN: "is blank, merged or an error, which an .xlsb file hides. Save it as .xlsx.",
}
_ERROR = re.compile(r"#[^\s#a-z]+[!?]|#N/[ABD]|#NV|#GETTING_DATA|Err:[0-9]{3}")  # also translated
SPARE_CELLS = 5_000_000  # that a sheet may span, beyond one for each of its bytes

_CELL = rb"<(?:\w+:)?c "
_AS_TEXT = b' office:value-type="string"'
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


def cell_error(cell: str) -> str | None:
    """For a cell whose value is unknown, the cause and the remedy, as the end of a sentence.

    Taken for blank, such a cell would mean "no lesion" or "no label".
    """
    if not _ERROR.fullmatch(cell):
        return None
    return _CAUSES.get(cell, f"holds the spreadsheet error {cell}. Correct it, or remove the row.")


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
    book = CalamineWorkbook.from_filelike(io.BytesIO(_prepare_for_calamine(archive, name)))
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


def _prepare_for_calamine(archive: zipfile.ZipFile, name: str) -> bytes:
    """The .xlsx or .ods file, packed again to work around two faults of calamine.

    It reads errors, formulas without a result and an .ods file's merged cells as blank, so they
    become text. And it holds every cell up to the farthest, so cells of spaces are taken out.
    """
    strings = [x for x in archive.namelist() if x.lower().endswith("sharedstrings.xml")]
    shared = re.findall(rb"<si/>|<si>.*?</si>", archive.read(strings[0]), re.S) if strings else []
    blanks = [b"%d" % n for n, x in enumerate(shared) if not re.sub(rb"<[^>]*>", b"", x).strip()]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for member in archive.namelist():
            content = archive.read(member)
            if member == "content.xml":
                content = _open_document(content)
            elif member.endswith(".xml") and b"sheetData>" in content:
                content = _worksheet(content, blanks)
                _check_span(content, name)
            copy.writestr(member, content)
    return buffer.getvalue()


def _worksheet(xml: bytes, blanks: list[bytes]) -> bytes:
    xml = re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', xml)
    unsaved = rb'<c( r="\w+")(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
    xml = re.sub(unsaved, rb'<c\1 t="str"><v>%b</v></c>' % UNCALCULATED.encode(), xml)
    spaces = rb't="inlineStr"[^>]*><is><t[^>]*>\s*</t></is></c>|t="s"[^>]*><v>(?:%b)</v></c>'
    return re.sub(spaces % b"|".join(blanks), b"/>", xml)


def _check_span(xml: bytes, name: str) -> None:
    filled = _CELL + rb'r="([A-Z]{1,3})(?=([0-9]+)"[^/>]*>)'
    if last := re.match(rb".*" + filled, xml, re.S):
        columns = {found[1] for found in re.finditer(filled, xml)}
        column = max(columns, key=lambda letters: (len(letters), letters)).decode()
        width = sum((ord(x) - 64) * 26**place for place, x in enumerate(reversed(column)))
        if width * int(last[2]) > SPARE_CELLS + len(xml):
            raise InputError(
                f"{name} has a stray cell far from its table: a sheet reaches column {column} and "
                f"row {int(last[2])}. Delete that cell, or copy the table to a new workbook."
            )


def _open_document(xml: bytes) -> bytes:
    def untyped(found: re.Match[bytes]) -> bytes:
        return re.sub(rb' (?:office|calcext):[\w-]+="[^"]*"', b"", found[0])

    cell = rb"<table:table-cell [^<>]*"
    errors = cell + rb'(?:table:formula=|value-type="error")[^<>]*(?=>\s*<text:p>(?:#|Err:))'
    xml = re.sub(errors, lambda found: untyped(found) + _AS_TEXT, xml)
    xml = re.sub(cell + rb"(?=><text:p>(?:\s|<text:s[^>]*/>)+</text:p></table:)", untyped, xml)
    for tag, text in (
        (rb"<table:covered-table-cell", MERGED),
        (rb"<table:table-cell(?=[^<>]*table:formula=[^<>]*/>)", UNCALCULATED),
    ):
        value = b'%b office:string-value="%b"' % (_AS_TEXT, text.encode())
        xml = re.sub(tag + rb"(?![^<>]*office:value-type)", rb"\g<0>" + value, xml)
    return xml
