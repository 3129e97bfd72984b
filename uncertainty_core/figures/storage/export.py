"""A figure as a file of any format. The app, the command line and the library all come here."""

from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.redaction import is_medical, redacted
from uncertainty_core.figures.content.result import ResultFigure
from uncertainty_core.figures.drawing.options import FigureFormat, FigureOptions
from uncertainty_core.figures.storage.archive import pack_archive, to_npz
from uncertainty_core.figures.storage.latex import to_latex
from uncertainty_core.figures.storage.spreadsheet import to_csv
from uncertainty_core.files import replace_file

Format = Literal["png", "pdf", "svg", "gif", "csv", "tex", "npz", "zip"]


def export(
    figure: ResultFigure[object],
    kind: str,
    options: FigureOptions,
    *,
    table: str | None = None,
    include_input: bool | None = None,
    zipped: FigureFormat = "pdf",
) -> bytes:
    """The content of a file whose extension is ``kind``.

    Args:
        table: Which one, for ``csv`` and ``tex``; by default the first.
        include_input: As for ``redacted``. By default, a ``zip`` has its input unless that is
            a scan, and otherwise no picture of it.
        zipped: The format of the figure in a ``zip``.
    """
    tables = figure.all_tables()
    if kind in get_args(FigureFormat):
        return options.file(redacted(figure, include_input).blocks, kind)  # type: ignore[arg-type]
    if kind == "gif" and figure.film:
        return options.gif(redacted(figure, include_input).film)
    if kind in ("csv", "tex") and tables:
        if table not in (None, *tables):
            raise InputError(f'There is no table "{table}". Choose {" or ".join(tables)}.')
        return (to_csv if kind == "csv" else to_latex)(tables[table or next(iter(tables))])
    if kind == "npz":
        return to_npz(redacted(figure, include_input).arrays)
    if kind == "zip":
        included = not is_medical(figure) if include_input is None else include_input
        return pack_archive(redacted(figure, included), options, zipped, included)
    offered = [each for each in get_args(Format) if each != "gif" or figure.film]
    raise InputError(f'This cannot be exported as ".{kind}". Choose .{", .".join(offered)}.')


def write_table(path: Path, table: pd.DataFrame) -> None:
    """As LaTeX if ``path`` ends in ``.tex``, and otherwise as CSV."""
    replace_file(path, to_latex(table) if path.suffix.lower() == ".tex" else to_csv(table))
