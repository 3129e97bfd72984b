"""Matplotlib figures, for files. Each is its own ``Figure``: pyplot's state is not thread-safe."""

import io
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.attribution import METHODS
from uncertainty_core.figures.palette import Style
from uncertainty_core.figures.panels import Panel, class_panels, main_panels, scale_ticks
from uncertainty_core.figures.words import clear_effect, familiarity, verdict

WIDTH, MARGIN, GAP = 10.0, 0.3, 0.18  # inches, as are all lengths here
CLASSES_PER_ROW = 8
INK, MUTED = "#1c2230", "#5b6474"


def explanation_figure(result: Findings, style: Style) -> Figure:
    """The verdict, the input with its three maps, and the per-class maps (UAM figure 1)."""
    sheet = _Sheet(style)
    _header(sheet, result, METHODS[result.origin.options.method].title)
    sheet.row(main_panels(result), columns=4, size=12)
    classes = class_panels(result)
    if len(classes) > 1:
        for start in range(0, len(classes), CLASSES_PER_ROW):
            row = classes[start : start + CLASSES_PER_ROW]
            sheet.row(row, columns=CLASSES_PER_ROW, size=8.5, bars=False)
    return _finish(sheet, [result])


def comparison_figure(results: Sequence[Findings], style: Style) -> Figure:
    """One image's maps, a row per method (UAM figure 6)."""
    sheet = _Sheet(style)
    _header(sheet, results[0], "")
    for result in results:
        sheet.text(METHODS[result.origin.options.method].title, size=12, weight="bold", after=0)
        sheet.row(main_panels(result), columns=4, size=10)
    return _finish(sheet, results)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=180, facecolor="white")
    return buffer.getvalue()


def _header(sheet: "_Sheet", result: Findings, method: str) -> None:
    sheet.text(verdict(result), size=14, weight="bold")
    source = " · ".join(filter(None, [result.origin.model_name, method, result.origin.notice]))
    sheet.text(source, size=10, colour=MUTED, after=0.15)


def _finish(sheet: "_Sheet", results: Sequence[Findings]) -> Figure:
    first = results[0]
    vacuity = f"Vacuity after CLEAR: {first.adjusted.vacuity:.2f}."
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    for line in (f"{clear_effect(first)} {vacuity}", familiarity(first), *warnings):
        sheet.text(line, size=9, colour=MUTED)
    return sheet.close()


class _Sheet:
    """A page of fixed width that is filled from the top, and cut to length at the end."""

    def __init__(self, style: Style) -> None:
        self.figure, self.style = Figure(), style
        self.used = MARGIN
        self.placed: list[tuple[Axes, tuple[float, float, float, float]]] = []

    def text(
        self, text: str, size: float, weight: str = "normal", colour: str = INK, after: float = 0.05
    ) -> None:
        letters = int((WIDTH - 2 * MARGIN) * 72 / size / (0.62 if weight == "bold" else 0.53))
        lines = textwrap.wrap(text, letters)
        height = len(lines) * size * 1.35 / 72
        axes = self._axes(MARGIN, self.used, WIDTH - 2 * MARGIN, height)
        font = {"size": size, "weight": weight, "color": colour}
        axes.text(0, 1, "\n".join(lines), font, va="top", parse_math=False)
        self.used += height + after

    def row(self, panels: Sequence[Panel], columns: int, size: float, bars: bool = True) -> None:
        width = (WIDTH - 2 * MARGIN - (columns - 1) * GAP) / columns
        height = width * panels[0].image.shape[0] / panels[0].image.shape[1]
        top = self.used + size * 3 / 72
        for column, panel in enumerate(panels):
            axes = self._axes(MARGIN + column * (width + GAP), top, width, height)
            _draw(axes, panel, self.style, size, bars)
        self.used = top + height + (0.45 if bars else 0.15)

    def close(self) -> Figure:
        length = self.used + MARGIN
        self.figure.set_size_inches(WIDTH, length)
        for axes, (left, top, width, height) in self.placed:
            bottom = length - top - height
            axes.set_position((left / WIDTH, bottom / length, width / WIDTH, height / length))
        return self.figure

    def _axes(self, left: float, top: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self.placed.append((axes, (left, top, width, height)))
        return axes


def _draw(axes: Axes, panel: Panel, style: Style, size: float, bar: bool) -> None:
    for text, rise, font in (
        (panel.title, 1.5, {"size": size, "weight": "bold", "color": INK}),
        (panel.subtitle, 0.45, {"size": size * 0.82, "color": MUTED}),
    ):
        offset = {"xytext": (0, rise * size), "textcoords": "offset points"}
        axes.annotate(text, (0, 1), xycoords="axes fraction", parse_math=False, **offset, **font)  # type: ignore[arg-type]
    axes.imshow(panel.underlay, interpolation="nearest")
    if panel.values is None:
        return
    low, high = panel.limits(style)
    colours = {"cmap": style.colour_map(panel.quantity), "vmin": low, "vmax": high}
    drawn = axes.imshow(panel.values, alpha=style.opacity, interpolation="nearest", **colours)  # type: ignore[arg-type]
    if panel.why_empty:
        axes.text(
            *(0.5, 0.5, textwrap.fill(panel.why_empty, 18 if bar else 14)),
            {"size": size * 0.8, "color": "white", "ha": "center", "va": "center"},
            transform=axes.transAxes,
            bbox={"facecolor": "black", "alpha": 0.55, "linewidth": 0},
        )
    if bar:
        scale = axes.figure.colorbar(drawn, axes.inset_axes((0, -0.07, 1, 0.04)), location="bottom")
        scale.solids.set_alpha(1)  # type: ignore[union-attr]
        scale.outline.set_visible(False)
        scale.set_ticks([low, high], labels=[label for _, label in scale_ticks(low, high)])
        scale.ax.tick_params(length=0, labelsize=size * 0.75, labelcolor=MUTED)
        for label, side in zip(scale.ax.get_xticklabels(), ("left", "right"), strict=True):
            label.set_horizontalalignment(side)  # type: ignore[arg-type]
