"""What every result can do: show itself, and be exported."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.api.sources import Sources
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.redaction import redacted
from uncertainty_core.figures.content.result import ResultFigure
from uncertainty_core.files import replace_file

if TYPE_CHECKING:  # drawing is slow to import, so each method does that itself
    from matplotlib.figure import Figure

NOTEBOOK_DPI = 100


class Exportable:
    _sources = Sources()

    def figure(
        self, *, original: bool = False, include_input: bool | None = None, **look: Any
    ) -> "Figure":
        """The result as a Matplotlib figure. A scan is cut to its anatomy, as in every export.

        Args:
            original: Draw an explanation on the image as it was read, not as the model saw it.
                A photo that a processor cropped is always drawn whole.
            include_input: True shows a scan although its header declares burned-in text. False
                shows no picture of any input.
            look: ``size`` (``"screen"``, ``"one-column"``, ``"two-columns"`` or ``"slide"``),
                ``theme`` (``"light"`` or ``"dark"``), ``letters``, ``words``, ``bars``,
                ``colours``, ``opacity``, ``stretch`` and, for files, ``dpi``.
        """
        from uncertainty_core.figures.drawing.options import FigureOptions

        figure = redacted(self._result_figure(original), include_input)
        return FigureOptions.for_size(**look).figure(figure.blocks)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        table: str | None = None,
        include_input: bool | None = None,
        original: bool = False,
        **look: Any,
    ) -> None:
        """Write a ``.png``, ``.pdf``, ``.svg``, ``.gif``, ``.csv``, ``.tex``, ``.npz`` or ``.zip``.

        A file that is there is overwritten, unless it is the input.

        Args:
            table: Which table a ``.csv`` or ``.tex`` file gets; by default the main one.
            include_input: As for ``figure``, and whether a ``.zip`` holds the input, uncut; by
                default, unless it is a scan.
            original, look: As for ``figure``.
        """
        from uncertainty_core.figures.drawing.options import FigureOptions
        from uncertainty_core.figures.storage.export import export

        path = Path(path).expanduser()
        self._sources.check_spared(path)
        figure, options = self._result_figure(original), FigureOptions.for_size(**look)
        kind = path.suffix.lower().removeprefix(".")
        replace_file(path, export(figure, kind, options, table=table, include_input=include_input))

    def _repr_png_(self) -> bytes:
        from uncertainty_core.figures.drawing.options import FigureOptions

        return FigureOptions(dpi=NOTEBOOK_DPI).file(redacted(self._result_figure()).blocks, "png")

    def _result_figure(self, original: bool = False) -> ResultFigure[object]:
        raise NotImplementedError


class Experiment(Exportable):
    """A sweep, a deletion test, a latent view, an inversion, a region map or a grid."""

    def __init__(self, figure: ResultFigure[object], sources: Sources) -> None:
        self._made, self._sources = figure, sources

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self._made.tables.values())).copy()

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self._made.arrays.items()}

    def __repr__(self) -> str:
        return f"<{self._made.name}: {self._made.caption}>"

    def _result_figure(self, original: bool = False) -> ResultFigure[object]:
        if original:
            raise InputError("original= is for an explanation's figure, or for uc.grid itself.")
        return self._made
