"""A figure with everything that can be exported beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pandas as pd

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.figures.content.blocks import Charts, FigureContent
from uncertainty_core.inputs.anatomy import Cut
from uncertainty_core.inputs.image import Image, Pixels

R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Input:
    """An image fitted to its model, perhaps with the ``original`` at a size fit for drawing."""

    image: Image
    original: Pixels | None = None


@dataclass(frozen=True, eq=False)
class FigureSource:
    """What it takes to compute a figure again.

    Attributes:
        request: A ``FigureRequest`` as JSON: every parameter and seed.
        models: The name and digest of each.
    """

    request: Mapping[str, Any]
    models: Sequence[tuple[str, str]]
    inputs: Sequence[Input]


@dataclass(frozen=True, eq=False)
class ResultFigure(Generic[R_co]):
    """``result``, as a figure's blocks and as numbers.

    Attributes:
        name: Goes into file names.
        arrays: Maps and other results; never the input's pixels, which the user may withhold.
        film: The frames of an animation.
        source: Missing for a figure that can be redrawn but not recomputed.
        cuts: For each of the ``arrays`` that follows a scan's pixels.
    """

    name: str
    result: R_co
    blocks: FigureContent
    caption: str
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    film: Sequence[FigureContent] = ()
    source: FigureSource | None = None
    cuts: Mapping[str, Cut] = field(default_factory=dict)

    def all_tables(self) -> dict[str, pd.DataFrame]:
        """Its own tables, and one of every point in its charts."""
        charts = [
            chart for block in self.blocks if isinstance(block, Charts) for chart in block.charts
        ]
        points = [chart.numbers() for chart in charts]
        return dict(self.tables) | ({"charts": pd.concat(points)} if points else {})
