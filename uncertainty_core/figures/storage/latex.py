"""Tables as LaTeX, for the booktabs package, with every name as it was typed."""

from collections.abc import Iterable

import pandas as pd

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, it would start that command's option
    "*": "{*}",
    "\n": " ",
    "Δ": r"$\Delta$",
    "δ": r"$\delta$",
    "τ": r"$\tau$",
    "√": r"$\surd$",
    "±": r"$\pm$",
    "−": "$-$",
}


def to_latex(table: pd.DataFrame) -> bytes:
    numeric = table.select_dtypes("number").columns
    lines = [
        r"\begin{tabular}{" + "".join("r" if x in numeric else "l" for x in table.columns) + "}",
        r"\toprule",
        _row(table.columns),
        r"\midrule",
        *map(_row, table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""]).encode(errors="replace")


def _row(cells: Iterable[object]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(value: object) -> str:
    if pd.isna(value):
        return "--"
    if isinstance(value, float):
        return f"${value:.3f}$"
    return str(value).translate(str.maketrans(_SPECIAL))
