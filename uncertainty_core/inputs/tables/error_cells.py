"""Cells whose value is unknown. Taken for blank, one would mean "no lesion" or "no label"."""

import re

MERGED, UNCALCULATED, UNSEEN = "#MERGED!", "#UNCALCULATED!", "#UNSEEN!"
"""What stands in a workbook's cell where a spreadsheet would show no error of its own."""

_CAUSES = {
    MERGED: "is merged with another cell. Unmerge them, and fill in each.",
    UNCALCULATED: "is a formula with no saved result. Open the workbook, and save it again.",
    UNSEEN: "is blank, merged or an error, which an .xlsb file hides. Save it as .xlsx.",
}
_ERROR = re.compile(r"#[^\s#a-z]+[!?]|#N/[ABD]|#NV|#GETTING_DATA|Err:[0-9]{3}")  # also translated


def cell_error(cell: str) -> str | None:
    """What is wrong with such a cell, and the remedy, as the end of a sentence."""
    if not _ERROR.fullmatch(cell):
        return None
    return _CAUSES.get(cell, f"holds the spreadsheet error {cell}. Correct it, or remove the row.")
