"""What every result can do: show itself, and be exported without overwriting its input."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.figures.content.redaction import redacted
from uncertainty_core.figures.drawing.options import FigureOptions
from uncertainty_core.figures.storage.export import export
from uncertainty_core.files import real, replace_file, same_file
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image, read_for_model
from uncertainty_core.inputs.volumes.read import read_volume

if TYPE_CHECKING:  # slow to import
    from matplotlib.figure import Figure

NOTEBOOK_DPI = 100

Sources = tuple[Path | str, ...]
"""What a result was made from: each input's path, or its digest if it was read beforehand."""


def source_of(given: object, image: Image) -> Path | str:
    name = given if isinstance(given, str | os.PathLike) else getattr(given, "name", "")
    is_path = name and isinstance(name, str | os.PathLike)
    return real(Path(name).expanduser()) if is_path else image.digest


def refuse_overwriting_input(path: Path, sources: Sources) -> None:
    files = [each for each in sources if isinstance(each, Path)]
    digests = {each for each in sources if isinstance(each, str)}
    if any(same_file(path, each) for each in files) or _holds_any(path, digests):
        raise InputError(f"{path} is what this result was made from. Choose another name.")


def _holds_any(path: Path, digests: set[str]) -> bool:
    try:
        if not (digests and path.is_file()) or _is_figure_archive(path):
            return False
        return any(image.digest in digests for image in images_in(path))
    except (InputError, OSError, zipfile.BadZipFile):
        return False


def images_in(path: Path) -> list[Image]:
    """The file as one image, and as a volume's slices: a figure may be of either."""
    file = File.of(path)
    images = []
    if not (file.is_folder or file.kind == "zip"):
        images.append(read_for_model(path))
        if images[0].reduced_from:
            images.append(decode_image(file))
    if file.is_folder or file.kind in ("zip", "dicom", "nifti"):
        images += read_volume(path).slices
    return images


def _is_figure_archive(path: Path) -> bool:
    """Quicker than to search it for a scan."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "plate/layout.json" in archive.namelist()


class Exportable:
    _sources: Sources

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
        path = Path(path).expanduser()
        refuse_overwriting_input(path, self._sources)
        figure, options = self._result_figure(original), FigureOptions.for_size(**look)
        kind = path.suffix.lower().removeprefix(".")
        replace_file(path, export(figure, kind, options, table=table, include_input=include_input))

    def _repr_png_(self) -> bytes:
        return export(self._result_figure(), "png", FigureOptions(dpi=NOTEBOOK_DPI))

    def _result_figure(self, original: bool = False) -> ResultFigure[object]:
        raise NotImplementedError


class Experiment(Exportable):
    """A sweep, a deletion test, a latent view, a region map, a grid or an evaluation."""

    def __init__(
        self,
        figure: ResultFigure[object],
        sources: Sources,
        over_original: Callable[[], ResultFigure[object]] | None = None,
    ) -> None:
        self._made, self._sources, self._over_original = figure, sources, over_original

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self._made.tables.values())).copy()

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self._made.arrays.items()}

    def __repr__(self) -> str:
        return f"<{self._made.name}: {self._made.caption}>"

    def _result_figure(self, original: bool = False) -> ResultFigure[object]:
        if not original:
            return self._made
        if self._over_original is None:
            raise InputError("original= is for an explanation's figure, or a grid. Leave it out.")
        return self._over_original()
