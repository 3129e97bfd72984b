"""The result of explaining an image, and a figure of several."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.api.exporting import Experiment, Exportable, Sources, refuse_overwriting_input
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.figures.content.map_panels import (
    INPUT,
    ORIGINAL_SIDE,
    export_panels,
    map_panel,
)
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.content.redaction import redacted_panel
from uncertainty_core.figures.content.words import verdict
from uncertainty_core.figures.drawing.options import FigureOptions
from uncertainty_core.figures.requests import figure_of, grid_of
from uncertainty_core.figures.storage.export import FIGURE, save_result
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.image import Image, Pixels, shrink, to_bytes
from uncertainty_core.maps import ALWAYS
from uncertainty_core.maps.naming import NamedRegion
from uncertainty_core.preprocessing.fitting import is_cropped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

SMALL_SIDE = 64


def thumbnail(image: Image) -> NDArray[Any]:
    """At a size fit for drawing. A large one is kept in 8 bits, since there may be thousands."""
    is_small = max(image.size) <= SMALL_SIDE
    return image.pixels if is_small else to_bytes(shrink(image.pixels, ORIGINAL_SIDE))


@dataclass(frozen=True, eq=False)
class Explanation(Findings, Exportable):
    """What a model makes of one image: its opinion, CLEAR's findings and the maps."""

    _sources: Sources = field(repr=False)
    _thumbnail: NDArray[Any] = field(repr=False)  # of the image as it was read

    @property
    def verdict(self) -> str:
        """What the app says of the image."""
        return verdict(self)

    @property
    def regions(self) -> pd.DataFrame:
        """A row for each name that is stated plainly, the largest region first.

        The columns are ``label``; ``share``, of the image; and the region's mean ``belief``,
        ``vacuity`` and ``dissonance``.
        """
        if self.ingredients.places is None:
            raise InputError('Regions come from local opinions. Explain with method="local".')
        table = pd.DataFrame(
            map(vars, self.ingredients.naming.plain), columns=[*NamedRegion.__annotations__]
        )
        table.insert(0, "label", [self.origin.classes[index] for index in table.pop("index")])
        return table

    def save(self, folder: str | os.PathLike[str], *, include_input: bool | None = None) -> None:
        """Write ``figure.png``, ``arrays.npz`` and ``manifest.json`` into ``folder``.

        An earlier result there is replaced. Any other file of those names is an error.

        Args:
            include_input: As for ``export``. By default, a scan's pixels are cut to the anatomy.
        """
        refuse_overwriting_input(Path(folder).expanduser() / FIGURE, self._sources)
        save_result(self._result_figure(), Path(folder).expanduser(), include_input)

    def over_original(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """One of the maps at the size of the image as it was read; NaN outside any crop.

        Whole numbers, such as the class indices of the ``classes`` map, are not blended.
        """
        assert self.image.crop
        return self.image.crop.lay(np.asarray(values))

    def plot(
        self,
        name: str = "belief",
        ax: "Axes | None" = None,
        *,
        original: bool = False,
        include_input: bool | None = None,
        **look: Any,
    ) -> "AxesImage":
        """Draw one map, or the ``"input"``, on your own axes; by default, on pyplot's current ones.

        Args:
            original, include_input: As for ``figure``.
            look: ``colours``, ``opacity`` and ``stretch``, as for ``figure``.

        Returns:
            The map, which ``colorbar`` takes.
        """
        from uncertainty_core.figures.drawing.matplotlib_axes import draw_on  # slow to import

        self._check_has([name])
        panel = Panel("Input", "", self.image.pixels) if name == INPUT else map_panel(self, name)
        (panel,) = export_panels([panel], self, self._original(original))
        return draw_on(ax, redacted_panel(panel, include_input), FigureOptions.of(**look).style)

    def _check_has(self, names: Iterable[str]) -> None:
        for name in set(names) - {INPUT, *self.maps}:
            raise InputError(
                f'The result has no map "{name}". Choose from {", ".join(self.maps)}, or name it '
                "under maps= when you explain the image."
            )

    def _original(self, asked: bool) -> Pixels | None:
        """The image as it was read, if the maps go over that."""
        is_shown = asked or is_cropped(self.image)
        return from_samples(self._thumbnail, "The image").pixels if is_shown else None

    def _result_figure(self, original: bool = False) -> ResultFigure[Findings]:
        return figure_of(self, self._original(original))


def grid(
    results: Iterable[Explanation | Sequence[Explanation]],
    maps: Iterable[str] = ALWAYS,
    *,
    labels: Iterable[object] | None = None,
    original: bool = False,
) -> Experiment:
    """A paper's figure, with a row for each result: its input, and then its ``maps``.

    Args:
        results: A row may also be a list, of one image's results by several methods or models.
        maps: Name ``"input"`` last to draw the input there.
        labels: One for each row.
        original: Draw on the images as they were read, and not as the model saw them.
    """
    given = [results] if isinstance(results, Explanation) else results
    rows: list[list[Any]] = [list(row) if isinstance(row, list | tuple) else [row] for row in given]
    cells = [result for row in rows for result in row]
    if not (rows and all(rows) and all(isinstance(each, Explanation) for each in cells)):
        raise InputError("A grid is made of results. Pass those of uc.explain or uc.explain_many.")
    texts = [""] * len(rows) if labels is None else _as_texts(labels)
    if len(texts) != len(rows):
        raise InputError(f"There are {len(rows)} rows and {len(texts)} labels. Give one for each.")
    if any(len({each.image.crop.size for each in row}) > 1 for row in rows):
        raise InputError("A row shows one image. Give each image a row of its own.")
    names = [maps] if isinstance(maps, str) else list(dict.fromkeys(maps))
    for result in cells:
        result._check_has(names)
    panels = names if INPUT in names else [INPUT, *names]

    def made(over_original: bool = True) -> ResultFigure[object]:
        return grid_of(rows, texts, panels, [row[0]._original(over_original) for row in rows])

    return Experiment(made(original), tuple(x for each in cells for x in each._sources), made)


def _as_texts(labels: Iterable[object]) -> list[str]:
    """``tolist`` makes plain numbers of a tensor's."""
    listed = labels.tolist() if hasattr(labels, "tolist") else labels
    return [listed] if isinstance(listed, str) else list(map(str, listed))
