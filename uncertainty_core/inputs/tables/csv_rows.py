"""The rows of a CSV file. An unclosed quotation mark is an error, and never joins rows."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.tables.workbook import Line
from uncertainty_core.text import text_of

DELIMITERS = ",;\t|"

_FILLED_LINE = re.compile(r"[^\s,;|][^\r\n]*")


def csv_lines(name: str, content: bytes) -> list[str]:
    """The file's lines, with their ends."""
    text, encoding = text_of(content)
    if "\0" in text:
        raise InputError(
            f"{name} is not a table, or is damaged: it holds bytes that are no text. "
            "Give a CSV file in UTF-8, or an Excel workbook."
        )
    filled = islice(_FILLED_LINE.finditer(text), limits.MAX_ROWS + limits.MAX_TITLE_ROWS + 1)
    limits.check_rows(name, sum(1 for _ in filled) - limits.MAX_TITLE_ROWS)
    if not encoding.startswith("utf"):
        warn(f"{name} was read as {encoding}. If its letters look wrong, save it as CSV UTF-8.")
    return io.StringIO(text, newline="").readlines()


def first_rows(lines: list[str], delimiter: str, count: int) -> Iterator[Line]:
    """The rows among which to look for a header. A wrong delimiter is no error here."""
    with suppress(InputError):
        for number, cells, _ in islice(_records("", lines, delimiter, 0), count):
            yield number, cells


def rows_from(name: str, lines: list[str], delimiter: str, header: Line) -> Iterator[Line]:
    """The rows that are not blank, from the header down."""
    for number, cells, source in _records(name, lines, delimiter, header[0] - 1):
        if len(source) > 1 and _swallows(source, delimiter, len(header[1])):
            raise InputError(
                f"{name}, row {number}, has a quotation mark that is not closed on its line, and "
                f"swallows the rows down to {number + len(source) - 1}. Close or remove it."
            )
        yield number, cells


def _records(
    name: str, lines: list[str], delimiter: str, start: int
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each row's number, its cells, and the lines that it takes."""
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=True)
    done = start
    try:
        for cells in reader:
            first, done = done, start + reader.line_num
            if any(stripped := [cell.strip() for cell in cells]):
                yield first + 1, stripped, lines[first:done]
    except csv.Error as error:
        raise InputError(
            f"{name}, row {done + 1}, cannot be read ({reason(error)}). Look there for a "
            "quotation mark that is not closed."
        ) from error


def _swallows(source: list[str], delimiter: str, width: int) -> bool:
    """A cell may have line breaks, if it is properly closed and its lines are not whole rows."""
    try:
        next(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return sum(line.count(delimiter) >= width - 1 for line in source if line.strip()) > 1
