"""Tables as CSV that is safe in a spreadsheet, and as LaTeX, with every name as it was typed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uncertainty_core.files import replace_file
from uncertainty_core.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")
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
    "`": r"\textasciigrave{}",
    '"': r"\UseTextSymbol{T1}{\textquotedbl}",
    "\ufffd": "?",
    "−": "$-$",
}
# pdfLaTeX has these only as mathematics.
_GREEK = {x: unicodedata.name(x).split()[-1] for x in "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"}
_MATHS = {x: name.lower() if x.islower() else name.title() for x, name in _GREEK.items()}
_MATHS |= {"λ": "lambda", "Λ": "Lambda"}  # Unicode spells it "lamda"
_MATHS |= {"√": "surd", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty"}
_ESCAPES = str.maketrans(_SPECIAL | {x: f"$\\{name}$" for x, name in _MATHS.items()})
_LIGATURE = re.compile(r"([-',])(?=\1)")  # TeX would set two hyphens as a dash


@dataclass(frozen=True)
class _Estimated:
    mean: float
    error: float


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


def to_latex(table: pd.DataFrame) -> bytes:
    """The columns "X" and "X SE" become one, as mean ± error."""
    errors = [x for x in table if f"{x} SE" in table]
    joined = {x: list(map(_Estimated, table[x], table[f"{x} SE"])) for x in errors}
    numeric = table.select_dtypes("number").columns
    table = table.drop(columns=[f"{x} SE" for x in errors]).assign(**joined)
    lines = [
        r"\begin{tabular}{" + "".join("r" if x in numeric else "l" for x in table.columns) + "}",
        r"\toprule",
        _row(table.columns),
        r"\midrule",
        *map(_row, table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""]).encode()


def _row(cells: Iterable[object]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(value: object) -> str:
    if isinstance(value, _Estimated):
        if pd.isna(value.mean) or pd.isna(value.error):
            return _cell(value.mean)
        return f"${value.mean:.3f}{{\\scriptstyle\\pm{value.error:.3f}}}$"
    if pd.isna(value):
        return "--"
    if isinstance(value, float):
        return f"${value:.3f}$"
    return _LIGATURE.sub(r"\1{}", printable(str(value)).translate(_ESCAPES))


def write_table(path: Path, table: pd.DataFrame) -> None:
    """As LaTeX if ``path`` ends in ``.tex``, and otherwise as CSV."""
    replace_file(path, to_latex(table) if path.suffix.lower() == ".tex" else to_csv(table))
