"""A result's maps as panels. Whatever draws a map gets it here, by name."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.attribution import method_of
from uncertainty_core.figures.content.panels import Panel, shorten
from uncertainty_core.figures.content.redaction import marked
from uncertainty_core.inputs.image import Pixels, shrink
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.opinion import NO_SUPPORT
from uncertainty_core.maps.uam import Map
from uncertainty_core.preprocessing.fitting import is_cropped

INPUT = "input"
NOT_MADE = "Not made: this model or method has none"
ORIGINAL_SIDE = 448
MOST_LOCAL_CLASSES = 6
DOTS = "Lone pixels of Integrated Gradients and SHAP are drawn as dots."
UNSEEN = 0.3  # the brightness of what the model was not given


def map_panel(result: Findings, name: str) -> Panel:
    """If the result lacks that map, the panel says so."""
    kind, pixels = MAPS[name], result.image.pixels
    if name not in result.maps:
        return Panel(kind.quantity.name, "", pixels, why_empty=NOT_MADE)
    legend, values = kind.legend(result.ingredients), result.maps[name]
    values = values if legend.values is None else legend.values
    if kind.follows_method:
        values = _dotted(values, dot_size(result))
    when = " after CLEAR" if kind.always and result.origin.options.adjusted_maps else ""
    if kind.always and result.ingredients.is_segmented and not when:
        when = " before CLEAR"
    if kind.needs_positions and not result.ingredients.is_local:
        when += ", by local opinions"
    return Panel(
        kind.quantity.name,
        legend.subtitle + when,
        pixels,
        values if legend.brightness == 1 else values * np.float32(legend.brightness),
        kind.quantity if legend.top is None else replace(kind.quantity, top=legend.top),
        why_empty="" if values.any() else legend.why_empty,
        note=f"{legend.note} {DOTS}" if name == "belief" and dot_size(result) else legend.note,
        ends=legend.ends,
        names=legend.names,
        strength=legend.strength,
    )


def dot_size(result: Findings) -> int:
    """The radius in pixels at which a speckled map's peaks are drawn; 0 in a small image."""
    return min(result.image.size) // 100 * method_of(result.origin.options.method).is_speckled


def _dotted(values: Map, radius: int) -> Map:
    """Each pixel shows the value within ``radius`` that is furthest from the map's median."""
    if not radius:
        return values
    dot = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    high, low = np.asarray(cv2.dilate(values, dot)), np.asarray(cv2.erode(values, dot))
    return np.where(high + low >= 2 * np.median(values), high, low)


def main_panels(result: Findings, original: Pixels | None = None) -> dict[str, Panel]:
    """The input, then the maps that were asked for; perhaps laid over the ``original``."""
    if result.latent.unfamiliar:  # said here too, as a figure may be printed without its verdict
        about = "unfamiliar to the model"
    elif original is None:
        about = "as the model sees it"
    else:
        about = "unseen where dimmed" if is_cropped(result.image) else "the original"
    panels = {INPUT: Panel("Input", about, result.image.pixels)}
    panels |= {name: map_panel(result, name) for name in result.origin.options.shown}
    ground = _ground(result, original)
    return {name: over_original(panel, result, ground) for name, panel in panels.items()}


def export_panels(
    panels: Iterable[Panel], result: Findings, original: Pixels | None
) -> list[Panel]:
    """Panels of ``result``, on the ``original`` if there is one, and marked for redaction."""
    ground = _ground(result, original)
    return marked((over_original(panel, result, ground) for panel in panels), result.image)


def _ground(result: Findings, original: Pixels | None) -> Pixels | None:
    """``original`` at a size fit for drawing, dimmed where a processor cropped it away."""
    if original is None:
        return None
    ground, crop = shrink(original, ORIGINAL_SIDE), result.image.crop
    if crop is None or not is_cropped(result.image):
        return ground
    light = crop.lay(np.ones(result.image.size, np.float32), ground.shape[:2], outside=UNSEEN)
    return ground * (light[..., None] if ground.ndim == 3 else light)


def over_original(panel: Panel, result: Findings, original: Pixels | None) -> Panel:
    """A panel of ``result`` on the ``original``, if there is one."""
    crop = result.image.crop
    if original is None or crop is None:
        return panel
    values, strength = (
        None if each is None else crop.lay(each, original.shape[:2])
        for each in (panel.values, panel.strength)
    )
    return replace(panel, image=original, values=values, strength=strength)


def class_panels(result: Findings) -> list[Panel]:
    """Each mapped class with the whole image's belief in it (UAM figure 1)."""
    given = result.ingredients
    panels = []
    for index, values in result.maps.by_class.items():
        belief = given.opinion.belief[index]
        number = f"{belief:.2f}" if belief >= 0.005 else "< 0.01"
        about = f"whole image {number}" if given.is_local else f"belief {number}"
        if given.is_local and given.is_segmented:
            about = f"at most {values.max():.2f}"
        panels.append(
            Panel(
                shorten(given.classes[index], 18),
                about,
                result.image.pixels,
                _dotted(values, dot_size(result)),
                why_empty="" if values.any() else NO_SUPPORT,
            )
        )
    return panels[:MOST_LOCAL_CLASSES] if given.is_local else panels


def about_class_panels(result: Findings) -> str:
    when = ", with beliefs after CLEAR" if result.origin.options.adjusted_maps else ""
    if result.ingredients.is_local:
        return f"Each class's belief, place by place{when}"
    return f"What speaks for each class, at full strength{when}"
