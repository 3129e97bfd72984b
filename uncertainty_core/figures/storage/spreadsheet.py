"""Tables as CSV that is safe to open in a spreadsheet."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool", "boolean"]).map(_as_text)
    table = table.assign(**text).rename(columns=_as_text)
    csv = table.to_csv(index=False, float_format="%.8g", lineterminator="\r\n")
    return csv.encode(errors="replace")


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in "\t\r"
    )
    return f"'{cell}" if risky and cell else cell
