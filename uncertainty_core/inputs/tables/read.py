"""Tables as people and spreadsheets save them: where the header is, and which column is meant."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.read import read_file
from uncertainty_core.inputs.spelling import normalise_text
from uncertainty_core.inputs.tables import csv_rows, workbook
from uncertainty_core.inputs.tables.workbook import MERGED, UNSEEN, Line, cell_error

Headings = Mapping[str, Sequence[str]]
"""For each column of interest, the headings that mean it, best first."""
TableRow = tuple[int, dict[str, str]]
"""A line number, and the line's cells by column."""


@dataclass(frozen=True)
class Table:
    """A header, and the lines below it that are not blank, with their numbers in the file."""

    name: str
    header: list[str]
    lines: list[Line]

    def column(self, *headings: str, beside: Iterable[str] = ()) -> int | None:
        """The column with the first of ``headings`` that is there, in any case and spacing.

        Args:
            beside: The headings of other wanted columns. A column spelt like one is not taken.
        """
        theirs = set(beside) - set(headings)
        for heading in headings:
            others = {_folded(each) for each in theirs} - {_folded(heading)}
            alike = {n: self.header[n] for n in self.matching(heading)}
            free = [
                n for n, own in alike.items() if own not in theirs and _folded(own) not in others
            ]
            found = [n for n in free if _folded(alike[n]) == _folded(heading)] or free
            if len(found) > 1:
                first, second = (self.header[column] for column in found[:2])
                called = first if first == second else f'{first}" and "{second}'
                raise InputError(f'{self.name} has two columns called "{called}". Rename one.')
            if found:
                return found[0]
        return None

    def matching(self, heading: str) -> list[int]:
        """The columns that have this heading, in any case and spacing."""
        return [n for n, own in enumerate(self.header) if heading_key(own) == heading_key(heading)]

    def cells(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.lines]

    def rows(
        self,
        columns: Mapping[str, int | None],
        required: Sequence[str] = (),
        unchecked: Collection[str] = (),
    ) -> list[TableRow]:
        """Only cells that are filled in, as those of the ``required`` columns must be.

        Args:
            unchecked: The columns whose spreadsheet errors the caller deals with.
        """
        found = {name: self.cells(column) for name, column in columns.items() if column is not None}
        rows = [
            (line, {name: cells[index] for name, cells in found.items() if cells[index]})
            for index, (line, _) in enumerate(self.lines)
        ]
        for line, row in rows:
            if empty := [name for name in required if name not in row]:
                raise InputError(f"{self.name}, row {line}, has no {empty[0]}. Fill it in.")
            for name, cell in row.items():
                if name not in unchecked and (why := cell_error(cell)):
                    raise InputError(f"{self.name}, row {line}: the {name} {why}")
            if broken := [name for name, cell in row.items() if "\n" in cell or "\r" in cell]:
                raise InputError(
                    f"{self.name}, row {line}, has a line break in its {broken[0]}. Remove it, or "
                    "the quotation mark that is not closed."
                )
        return rows


def read_table(path: Path, required: Headings) -> Table:
    if path.is_file():
        limits.check_bytes(path.name, path.stat().st_size)
    return parse_table(path.name, read_file(path), required)


def parse_table(name: str, content: bytes, required: Headings) -> Table:
    """The table whose header has the ``required`` columns, in a CSV file or a workbook."""
    if workbook.is_workbook(content):
        return _from_workbook(name, content, required)
    lines = csv_rows.csv_lines(name, content)
    starts = {
        delimiter: list(csv_rows.first_rows(lines, delimiter, limits.MAX_TITLE_ROWS + 4))
        for delimiter in csv_rows.DELIMITERS
    }
    headers = _headers(name, starts, required)
    # Cut at the wrong delimiter, a title can pass for a header, but for a narrower one.
    delimiter = max(headers, key=lambda each: sum(map(bool, headers[each][1])))
    rows = list(csv_rows.rows_from(name, lines, delimiter, headers[delimiter]))
    return _table(name, [row for row in starts[delimiter] if row[0] < rows[0][0]], rows)


def heading_key(heading: str) -> str:
    """The same for all spellings of a heading."""
    return re.sub(r"[\s_.-]+", "", _folded(heading))


def rows_named(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    return f"{len(numbers):,} rows ({some(map(str, numbers))})"


def _folded(heading: str) -> str:
    return unicodedata.normalize("NFKC", normalise_text(heading)).casefold()


def _from_workbook(name: str, content: bytes, required: Headings) -> Table:
    sheets = workbook.read_sheets(name, content)
    starts = {  # a title or a heading may well be merged
        title: [
            (line, ["" if cell in (MERGED, UNSEEN) else cell for cell in cells])
            for line, cells in rows[: limits.MAX_TITLE_ROWS + 4]
        ]
        for title, rows in sheets.items()
    }
    headers = _headers(f"The workbook {name}", starts, required)
    if len(headers) > 1:
        raise InputError(
            f"The workbook {name} has {len(headers)} sheets that could be meant: {some(headers)}. "
            "Save the one that you mean by itself."
        )
    ((title, header),) = headers.items()
    rows = sheets.pop(title)
    if sheets:
        others = counted(len(sheets), "other sheet")
        warn(f'Read the sheet "{title}" of {name}, and left out {others}: {some(sheets)}.')
    start = starts[title].index(header)
    return _table(name, rows[:start], [header, *rows[start + 1 :]])


def _headers(name: str, starts: Mapping[str, list[Line]], required: Headings) -> dict[str, Line]:
    """The header of each sheet, or under each delimiter, that has one. There must be some."""
    headers = {}
    for key, rows in starts.items():
        for n, row in enumerate(rows[: limits.MAX_TITLE_ROWS + 1]):
            if not _absent(row[1], required) and not _is_title(row[1], rows[n + 1 : n + 4]):
                headers[key] = row
                break
    if not headers:
        raise _no_header(name, starts.values(), required)
    return headers


def _keys(cells: Iterable[str]) -> set[str]:
    return {heading_key(cell) for cell in cells if cell}


def _absent(cells: list[str], required: Headings) -> list[str]:
    own = _keys(cells)
    return [name for name, names in required.items() if not own & {*map(heading_key, names)}]


def _is_title(cells: list[str], below: list[Line]) -> bool:
    """A title may be the very word that is looked for. Then the real header has it again."""
    words = _keys(cells)
    return len(words) == 1 and any(words < _keys(others) for _, others in below)


def _no_header(name: str, readings: Iterable[list[Line]], required: Headings) -> InputError:
    tried = [cells for rows in readings for _, cells in rows[: limits.MAX_TITLE_ROWS]]
    nearest = min(
        tried, key=lambda x: (len(_absent(x, required)), -sum(map(bool, x))), default=list[str]()
    )
    missing = _absent(nearest, required) or list(required)
    shown = normalise_text(", ".join(nearest))[:200]
    has = f" Its header seems to be: {shown}." if nearest[1:] else ""
    advice = "Add that, or rename a column."
    if any("\n" in cell for cell in nearest):
        advice = "Look for a quotation mark that is not closed."
    return InputError(
        f"{name} has no header row with the column{'s' if missing[1:] else ''} "
        f"{', '.join(missing)[:200]}.{has} {advice}"
    )


def _table(name: str, above: list[Line], rows: list[Line]) -> Table:
    header, lines = rows[0][1], rows[1:]
    limits.check_rows(name, len(lines))
    if titles := [line for line, cells in above if not cells[0].startswith("sep=")]:
        warn(f"Left out {rows_named(titles)} of {name}: above its header.")
    # Files that were joined end to end keep their headers.
    if repeats := [line for line, cells in lines if _is_repeat(cells, header)]:
        warn(f"Left out {rows_named(repeats)} of {name}: its header again.")
        lines = [row for row in lines if not _is_repeat(row[1], header)]
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise InputError(
                f"{name}, row {line}, has more cells than the header. "
                "Put quotes around any cell that holds the separator."
            )
    width = max(column + 1 for column, heading in enumerate(header) if heading)
    if short := [line for line, cells in lines if len(cells) < width]:
        warn(
            f"{name} has fewer cells than its header in {rows_named(short)}. The last ones are "
            "taken as empty: check that no earlier one is missing."
        )
    return Table(name, list(map(normalise_text, header)), lines)


def _is_repeat(cells: list[str], header: list[str]) -> bool:
    return cells[1:] == header[1:] and normalise_text(cells[0]) == normalise_text(header[0])
