"""Prepare an .xlsx or .ods file for calamine, which is fast, but has two faults.

It reads errors, formulas without a result and an .ods file's merged cells as blank, so they
become text. And it holds every cell up to the farthest, so cells of spaces are taken out.
"""

import io
import re
import zipfile

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.tables.error_cells import MERGED, UNCALCULATED

SPARE_CELLS = 5_000_000  # that a sheet may span, beyond one for each of its bytes

_CELL = rb"<(?:\w+:)?c "
_AS_TEXT = b' office:value-type="string"'


def expand_hidden_cells(archive: zipfile.ZipFile, name: str) -> bytes:
    """The workbook, packed again."""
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
