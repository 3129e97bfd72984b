"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.read import read_file

Headings = Mapping[str, Sequence[str]]
"""For each column of interest, the headings that mean it, best first."""
Row = tuple[int, dict[str, str]]
"""A line number, and the line's cells by column."""
MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Table:
    """A header, and the lines below it that are not blank, with their numbers in the file."""

    name: str
    header: list[str]
    lines: list[tuple[int, list[str]]]

    def place(self, *headings: str) -> int | None:
        """The column with the first of ``headings`` that is there, in any case and spacing."""
        own = list(map(plain, self.header))
        found = next((each for each in map(plain, headings) if each in own), None)
        if found is not None and own.count(found) > 1:
            heading = self.header[own.index(found)]
            raise InputError(f'{self.name} has two columns called "{heading}". Rename one.')
        return None if found is None else own.index(found)

    def cells(self, place: int) -> list[str]:
        return [cells[place] if place < len(cells) else "" for _, cells in self.lines]

    def rows(self, columns: Headings, required: Sequence[str]) -> list[Row]:
        """Only cells that are filled in, as those of the ``required`` columns must be."""
        places = {name: self.place(*headings) for name, headings in columns.items()}
        found = {name: self.cells(place) for name, place in places.items() if place is not None}
        rows = [
            (line, {name: cells[index] for name, cells in found.items() if cells[index]})
            for index, (line, _) in enumerate(self.lines)
        ]
        for line, row in rows:
            if empty := [name for name in required if name not in row]:
                raise InputError(f"{self.name}, row {line}, has no {empty[0]}. Fill it in.")
        return rows


def read_table(path: Path, columns: Headings, required: Sequence[str]) -> list[Row]:
    table = parse_table(path.name, read_file(path), {name: columns[name] for name in required})
    return table.rows(columns, required)


def parse_table(name: str, content: bytes, required: Headings) -> Table:
    """The table whose header has the ``required`` columns, whatever its encoding and delimiter."""
    text, missing, nearest = _decode(content), list(required), list[str]()
    for delimiter in ",;\t|":
        lines = _lines(name, text, delimiter)
        for start, (_, cells) in enumerate(lines[:MAX_TITLE_ROWS]):
            own = set(map(plain, cells))
            absent = [x for x, headings in required.items() if not own & set(map(plain, headings))]
            if not absent and not _is_title(cells, lines[start + 1 : start + 4]):
                return _checked(Table(name, cells, lines[start + 1 :]))
            if (len(absent), -len(cells)) < (len(missing), -len(nearest)):
                missing, nearest = absent or missing, cells
    has = f" Its header seems to be: {', '.join(nearest)[:200]}." * (
        len(nearest) > 1 and "\0" not in text
    )
    raise InputError(
        f"{name} has no header row with the column{'s' * (len(missing) > 1)} "
        f"{', '.join(missing)[:200]}.{has} Add that, and save the file as CSV."
    )


def plain(heading: str) -> str:
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", heading).casefold())


def _lines(name: str, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{name} is no table ({reason(error)}). Save it as CSV.") from error
    return [line for line in lines if any(line[1])]


def _is_title(cells: list[str], below: list[tuple[int, list[str]]]) -> bool:
    """A title may be the very word that is looked for. Then the real header has it again."""
    words = set(map(plain, filter(None, cells)))
    return len(words) == 1 and any(
        words < set(map(plain, filter(None, others))) for _, others in below
    )


def _checked(table: Table) -> Table:
    for line, cells in table.lines:
        if any(cells[len(table.header) :]):
            raise InputError(
                f"{table.name}, row {line}, has more cells than the header. "
                "Put quotes around any cell that holds the separator."
            )
    return table


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
