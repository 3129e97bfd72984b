"""What goes into each square of a figure, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.palette import BELIEF, CONFLICT, DISSONANCE, VACUITY, Quantity, Style
from uncertainty_core.inputs.image import Pixels, shrink
from uncertainty_core.maps.uncertainty import Map

ORIGINAL_SIDE = 448


@dataclass(frozen=True)
class Panel:
    """An image, perhaps under a map, which is NaN where it does not reach.

    ``why_empty`` is written across a map that shows nothing. ``scale`` replaces the quantity's.
    """

    title: str
    subtitle: str
    image: Pixels
    values: Map | None = None
    quantity: Quantity = BELIEF
    why_empty: str = ""
    scale: tuple[float, float] | None = None

    @property
    def underlay(self) -> Pixels:
        """``(H, W, 3)``. Grey under a map, so that all colour there is the map's."""
        pixels = np.atleast_3d(self.image)
        if self.values is not None:
            pixels = pixels.mean(2, keepdims=True)
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))

    def limits(self, style: Style) -> tuple[float, float]:
        if self.scale:
            return self.scale
        if style.stretch and self.values is not None:
            low, high = float(np.nanmin(self.values)), float(np.nanmax(self.values))
            if high > low:
                return low, high
        return 0.0, self.quantity.top

    def blended(self, style: Style) -> Pixels:
        """``(H, W, 3)``: the map over the image, at the style's opacity."""
        if self.values is None:
            return self.underlay
        opacity = style.opacity * ~np.isnan(self.values)[..., None]
        colours = style.colour_map(self.quantity)(self._shares(style))[..., :3]
        return (opacity * colours + (1 - opacity) * self.underlay).astype(np.float32)

    def veil(self, style: Style) -> Pixels:
        """``(H, W, 4)``: the map alone, clear where it is low, so that anatomy shows through."""
        colours = style.colour_map(self.quantity)(self._shares(style))
        colours[..., 3] = (2.5 * self._shares(style)).clip(max=1)
        return colours.astype(np.float32)

    def _shares(self, style: Style) -> Map:
        assert self.values is not None
        low, high = self.limits(style)
        return np.nan_to_num((self.values - low) / (high - low)).clip(0, 1)


def scale_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """The ends of a colour bar, with enough digits to tell them apart."""
    digits = 2 + max(0, -int(np.log10(high - low)))
    if digits > 5:
        return [(end, f"{end:.2g}") for end in (low, high)]
    return [(end, np.format_float_positional(end, digits, trim="-")) for end in (low, high)]


def main_panels(result: Findings) -> list[Panel]:
    """The input, its three maps, and its conflict map if it has one."""
    maps, pixels = result.maps, result.image.pixels
    opinion = result.adjusted if result.origin.options.adjusted_maps else result.opinion
    rivals = int((opinion.belief > maps.threshold).sum())
    no_dissonance = (
        f"Empty: {('no class has', 'only one class has')[rivals]} a belief above {maps.threshold:g}"
        if rivals < 2
        else "Empty: the rival classes share no pixels"
    )

    def panel(quantity: Quantity, value: float, values: Map, why_empty: str) -> Panel:
        title = f"{quantity.name} {value:.2f}"
        return Panel(
            title, quantity.meaning, pixels, values, quantity, "" if values.any() else why_empty
        )

    conflict = Panel(CONFLICT.name, CONFLICT.meaning, pixels, result.conflict_map, CONFLICT)
    return [
        Panel("Input", "as the model sees it", pixels),
        panel(BELIEF, opinion.belief.max(), maps.belief, _NO_SUPPORT),
        panel(VACUITY, opinion.vacuity, maps.vacuity, ""),
        panel(DISSONANCE, opinion.dissonance, maps.dissonance, no_dissonance),
        *[conflict] * (result.conflict_map is not None),
    ]


def laid_over(panels: Sequence[Panel], result: Findings, original: Pixels | None) -> list[Panel]:
    """``result``'s panels on the ``original``, at any size, instead of on the model's input."""
    if original is None or result.image.frame is None:
        return list(panels)
    frame, image = result.image.frame, shrink(original, ORIGINAL_SIDE)
    return [
        replace(panel, image=image, subtitle="the original")
        if panel.values is None
        else replace(panel, image=image, values=frame.lay(panel.values, image.shape[:2]))
        for panel in panels
    ]


def class_panels(result: Findings) -> list[Panel]:
    """Each mapped class with its belief, strongest first (UAM figure 1)."""
    opinion = result.adjusted if result.origin.options.adjusted_maps else result.opinion
    return [
        Panel(
            shorten(result.origin.classes[index], 18),
            f"belief {opinion.belief[index]:.2f}"
            if opinion.belief[index] >= 0.005
            else "belief < 0.01",
            result.image.pixels,
            values,
            why_empty="" if values.any() else _NO_SUPPORT,
        )
        for index, values in result.maps.by_class.items()
    ]


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


_NO_SUPPORT = "Empty: no pixel speaks for this class"
