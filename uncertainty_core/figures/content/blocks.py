"""What a figure holds, and what is exported beside it, apart from its size, theme and drawing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uncertainty_core.analysis.explanation import Request
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.figures.content.panels import Panel, class_colour
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.preprocessing.fitting import is_cropped

Dash = Literal["solid", "dash", "dot", "dashdot"]
DASHES: tuple[Dash, ...] = get_args(Dash)
Marker = Literal["circle", "square", "diamond", "x", "star"]


@dataclass(frozen=True, eq=False)
class Series:
    """One line, set of points or set of bars. Each differs from the others in more than colour.

    Attributes:
        dash: ``None`` draws the points alone.
        size: Of the markers, in points.
        tag: Written on the chart beside the highest point, instead of a legend entry.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    dash: Dash | None = "solid"
    marker: Marker | None = None
    size: float = 5
    bars: bool = False
    opacity: float = 1
    tag: bool = False


def ranked_line(rank: int, name: str, x: ArrayLike, y: ArrayLike) -> Series:
    """One of several lines, with the colour and the dashes of its ``rank``."""
    return Series(name, x, y, class_colour(rank), DASHES[rank % len(DASHES)])


@dataclass(frozen=True, eq=False)
class Chart:
    """Series on two axes.

    Attributes:
        ticks: Names for places on the x axis, instead of numbers.
        band: A stretch of the x axis to shade, and its name.
        cursor: A place on the x axis to mark.
        keyed: Show a legend even for one series.
        own_legend: False where a ``Legend`` serves several charts.
        rows: Names for places on the y axis. They stand in for a legend, and bars lie along them.
    """

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    y_range: tuple[float, float] | None = None
    ticks: Mapping[float, str] = field(default_factory=dict)
    band: tuple[float, float, str] | None = None
    cursor: float | None = None
    keyed: bool = False
    rows: Mapping[float, str] = field(default_factory=dict)
    x_range: tuple[float, float] | None = None
    own_legend: bool = True

    def numbers(self) -> pd.DataFrame:
        """A row per point."""
        parts = [
            pd.DataFrame({"series": each.name, "x": np.asarray(each.x), "y": np.asarray(each.y)})
            for each in self.series
        ]
        table = pd.concat(parts, ignore_index=True)
        if self.ticks:
            table["x"] = [self.ticks.get(x, x) for x in table["x"]]
        if self.rows:
            table["y"] = [self.rows.get(y, y) for y in table["y"]]
        return table.assign(chart=self.title, x_is=self.x_label, y_is=self.y_label)[
            ["chart", "series", "x_is", "x", "y_is", "y"]
        ]


@dataclass(frozen=True)
class Text:
    text: str
    role: Literal["title", "heading", "body", "note", "notice", "page"] = "body"


NEW_PAGE = Text("", "page")
"""With this among its blocks, a PDF is a report on A4 pages."""


@dataclass(frozen=True, eq=False)
class Row:
    """Panels in ``columns``, on as many lines as they need. ``label`` stands at their left.

    Without ``pictures``, it is a key of colour bars for the rows above. Rows ``in_grid`` share
    their columns, and never wrap.
    """

    panels: Sequence[Panel]
    columns: int
    bars: bool = True
    titles: bool = True
    label: str | None = None
    pictures: bool = True
    in_grid: bool = False


@dataclass(frozen=True, eq=False)
class Charts:
    """Charts side by side, or stacked where the paper is narrow. ``shape`` is height over width."""

    charts: Sequence[Chart]
    shape: float = 0.62


@dataclass(frozen=True, eq=False)
class Legend:
    """The names and looks of ``series``, across the page."""

    series: Sequence[Series]


Block = Text | Row | Charts | Legend
FigureContent = Sequence[Block]
"""A figure, from top to bottom."""

R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Input:
    """An image fitted to its model, perhaps with the ``original`` at a size fit for drawing."""

    image: Image
    original: Pixels | None = None

    def ground(self, over_original: bool) -> Pixels | None:
        """The original if the maps go over that, as they always do where it was cropped."""
        return self.original if over_original or is_cropped(self.image) else None


@dataclass(frozen=True, eq=False)
class FigureSource:
    """What it takes to compute a figure again. ``models`` has the name and digest of each."""

    request: Request[Any]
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
        cuts: The anatomy mask for each of the ``arrays`` that lies on a scan's pixels.
        printed: For LaTeX, a narrower form of any of the ``tables``.
    """

    name: str
    result: R_co
    blocks: FigureContent
    caption: str
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    film: Sequence[FigureContent] = ()
    source: FigureSource | None = None
    cuts: Mapping[str, AnatomyMask] = field(default_factory=dict)
    printed: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def all_tables(self) -> dict[str, pd.DataFrame]:
        """Its own tables, and one of every point in its charts."""
        charts = [
            chart for block in self.blocks if isinstance(block, Charts) for chart in block.charts
        ]
        points = [chart.numbers() for chart in charts]
        return dict(self.tables) | ({"charts": pd.concat(points)} if points else {})
