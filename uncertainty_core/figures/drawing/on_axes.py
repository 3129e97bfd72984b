"""One map on axes that are the user's own."""

from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.drawing.matplotlib_panel import draw_picture
from uncertainty_core.figures.drawing.options import FigureOptions
from uncertainty_core.inputs.text import printable

TYPE_SIZE = 9


def draw_on(axes: Axes | None, panel: Panel, look: FigureOptions) -> AxesImage:
    """A map of amounts keeps its values and scale, so that a colour bar can be added."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.gca()
    style = look.style
    axes.set_title(printable(panel.title), parse_math=False)
    axes.set_axis_off()
    if panel.values is None or not panel.has_bar or panel.why_empty:
        draw_picture(axes, panel, style, TYPE_SIZE, axes.bbox.width / axes.figure.dpi)
        axes.set_anchor("C")
        return axes.images[-1]
    axes.imshow(panel.underlay, interpolation="nearest")
    (low, high), colours = panel.limits(style), style.colour_map(panel.quantity)
    return axes.imshow(
        panel.values, colours, vmin=low, vmax=high, alpha=style.opacity, interpolation="nearest"
    )
