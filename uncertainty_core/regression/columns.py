"""Which of a table's columns a new regressor learns from."""

import re
from collections import Counter
from collections.abc import Collection

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.datasets.manifest import COLUMNS
from uncertainty_core.inputs.spelling import whole_number
from uncertainty_core.inputs.tables.numbers import is_number
from uncertainty_core.inputs.tables.read import Table, plain

_UNNAMED = re.compile(r"Unnamed: [0-9]+(\.[0-9]+)*|\.\.\.[0-9]+")  # by pandas, and by R
_LIKE_INDEX = {"index", "level0", "indexlevel0", "id", "row", "rowid", "rownames", "#"}
_NUMBERING = re.compile(r"(?i:[ _.-]id|^(s|sr|sl|serial)[ _.]*no\.?)$|[a-z](Id|ID)$")


def role_places(table: Table, taken: Collection[int | None]) -> dict[str, int | None]:
    """The columns that say how to split the rows, unless they are ``taken`` for something else."""
    theirs = [table.header[place] for place in taken if place is not None]
    free = Table(table.name, [x if x not in theirs else "" for x in table.header], table.lines)
    places = {name: free.place(*COLUMNS[name]) for name in ("split", "subject")}
    if places["split"] is not None and all(map(is_number, table.cells(places["split"]))):
        places["split"] = None  # a measurement, such as a split time
    return places


def input_columns(table: Table, taken: Collection[int | None]) -> list[str]:
    """All that are not ``taken``, but for row numbers and columns without a name."""
    roles = {place: name for name, place in role_places(table, taken).items()}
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
    if twice := [
        name for name, count in Counter(table.header).items() if count > 1 and name in columns
    ]:
        raise InputError(f'{table.name} has two columns called "{twice[0]}". Rename one.')
    folded = Counter(heading.casefold() for heading in table.header)
    if twins := [x for x in table.header if x and folded[x.casefold()] > 1]:
        warn(f"The columns {some(twins)} of {table.name} differ only in case, and are kept apart.")
    return columns


def _is_index(heading: str, cells: list[str]) -> bool:
    """A name is not enough: a refractive index is an input."""
    if plain(heading) not in _LIKE_INDEX and not _NUMBERING.search(heading):
        return False
    return all(whole_number(cell).isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def _counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))
