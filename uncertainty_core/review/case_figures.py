"""A case's chart, and its pictures: a slice with its maps, and a lesion model's outlines."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import cv2
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from uncertainty_core.analysis.explain import explain_image
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import flagged
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import some
from uncertainty_core.figures.content.blocks import Block, Chart, Marker, Row, Series, Text
from uncertainty_core.figures.content.map_panels import INPUT, main_panels
from uncertainty_core.figures.content.panels import (
    BELIEF,
    DISSONANCE,
    NEUTRAL,
    UNFAMILIAR,
    VACUITY,
    Panel,
    Quantity,
)
from uncertainty_core.figures.content.redaction import CUT, marked, redacted_panel
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.image import Mask, Pixels, resize
from uncertainty_core.inputs.volumes.volume import Volume, Window
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Run
from uncertainty_core.review.case import Case
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.map_volumes import slice_maps
from uncertainty_core.review.prediction import PredictionReading
from uncertainty_core.review.sections import PLANES, Section, planes_of
from uncertainty_core.tasks.segmentation.outlines import POSSIBLE, SURE

SURE_COLOUR, BAND_COLOUR = "#2ee6c8", "#ff9a3c"  # belief's and dissonance's, lighter for a scan
OWN_COLOUR = "#ffffff"
OUTLINE_COLOURS = (SURE_COLOUR, "#ff6fb7", "#6fb3ff", "#d8e63c", "#b99bff", "#5ee06a")
SIDE = 640
FEW_SLICES = 8  # with fewer, each gets a marker and a tick
KEY = "The {} line is the sure outline, and the orange band reaches to the possible one."
COLOUR_NAMES = ("green", "pink", "blue", "yellow", "violet", "lime")

LESION_MAPS = {
    "belief": (BELIEF, "in a lesion", "How strongly each place is taken for a lesion."),
    "vacuity": (VACUITY, "unknown tissue", "High where the tissue is unlike any that it learnt."),
    "dissonance": (
        replace(DISSONANCE, top=1),
        "lesion or not",
        "High where there is evidence both for and against a lesion.",
    ),
}


PREDICTED_MAPS = {
    "belief": ("in any class", "What all folds grant to the classes other than the background."),
    "vacuity": ("the folds differ", "High where the folds disagree."),
    "dissonance": ("this class or that", "High where the folds agree that it is ambiguous."),
}


def about_map(name: str, reading: LesionReading) -> tuple[Quantity, str, str]:
    """Its quantity, its subtitle and a note."""
    quantity, *words = LESION_MAPS[name]
    subtitle, note = PREDICTED_MAPS[name] if isinstance(reading, PredictionReading) else words
    return quantity, subtitle, note


def outline_colour(number: int) -> str:
    return OUTLINE_COLOURS[number % len(OUTLINE_COLOURS)]


def lesion_panel(name: str, reading: LesionReading, picture: Pixels, maps: dict[str, Map]) -> Panel:
    quantity, subtitle, note = about_map(name, reading)
    return Panel(quantity.name, subtitle, picture, maps[name], quantity, note=note)


def contours(values: Map, level: float) -> list[NDArray[np.float64]]:
    """Closed lines of (column, row), from the corner of the first pixel."""
    from contourpy import contour_generator

    lines = contour_generator(z=np.pad(values, 1), line_type="Separate").lines(level)
    return [np.asarray(line) - 0.5 for line in lines]


def strip_chart(case: Case, current: int) -> Chart:
    """Slice by slice: the size of the outlines, or else vacuity, dissonance and familiarity."""
    x = np.arange(len(case.reading.slices)) + 1
    marker: Marker | None = "circle" if len(x) < FEW_SLICES else None
    if case.outlined and not case.outlined.has_no_answer:
        chart = _area_chart(case.outlined, x, marker)
    else:
        chart = _score_chart(case.reading.slices, x, marker)
    ticks: dict[float, str] = {int(each): str(each) for each in x} if marker else {}
    return replace(chart, ticks=ticks, cursor=current + 1)


def _area_chart(reading: LesionReading, x: NDArray[Any], marker: Marker | None) -> Chart:
    unit = reading.unit
    sure, possible = (reading.areas[level] * unit.per_voxel for level in (SURE, POSSIBLE))
    top = max(possible.max(), 200 * unit.per_voxel)
    series = [
        Series("Possible", x, possible, DISSONANCE.colour, bars=True, opacity=0.45),
        Series("Sure", x, sure, BELIEF.colour, marker=marker),
    ]
    if len(gaps := x[reading.slices["in_range"].to_numpy() & ~reading.answered]):
        series.append(Series("Unfamiliar", gaps, np.full(len(gaps), top), UNFAMILIAR, None, "x"))
    return Chart("Slice by slice", "Slice", unit.name, series, (-0.03 * top, 1.1 * top))


def _score_chart(table: pd.DataFrame, x: NDArray[Any], marker: Marker | None) -> Chart:
    used, unfamiliar = x[table["in_range"]], x[flagged(table) & table["in_range"]]
    series = [
        Series("Familiarity (p)", x, table["p_value"], NEUTRAL, bars=True, opacity=0.35),
        Series(VACUITY.name, x, table["vacuity"], VACUITY.colour, "solid", marker),
        Series(DISSONANCE.name, x, table["dissonance"], DISSONANCE.colour, "dash", marker),
        Series("Unfamiliar", unfamiliar, np.full(len(unfamiliar), 1.05), UNFAMILIAR, None, "x"),
    ]
    series = [each for each in series if np.isfinite(each.y).any()]
    band = (used[0] - 0.5, used[-1] + 0.5, "Model's range") if 0 < len(used) < len(x) else None
    return Chart("Slice by slice", "Slice", "", series, (-0.03, 1.12), band=band)


def slice_pictures(model: Model | None, case: Case, index: int, run: Run) -> list[Block]:
    """The slice at ``index`` with its maps, for a report. Each is cut to the anatomy."""
    if why := case.why_not_pictured(index):
        return [Text(f"No picture is shown: {why}.")]
    if case.outlined:
        own = case.own_outline.inside if case.own_outline else None
        rows = _lesion_rows(case.volume, case.outlined, index, own)
        about = _key(case.outlined) + " The white line is your own outline." * (own is not None)
    else:
        assert model
        image, options = case.volume.slices[index], Options(maps=slice_maps(model))
        result = explain_image(model, image, options, run=run)
        panels = main_panels(result, image.pixels)
        if not case.reading.answers_for(index):
            panels.pop("belief", None)  # it is the support for an answer, and names it
        panels[INPUT] = replace(panels[INPUT], title="Slice", subtitle="as scanned")
        cut = [redacted_panel(x, include_input=True) for x in marked(panels.values(), result.image)]
        rows, about = [Row(cut, len(cut))], f"Maps by {options.method_title}."
    sides = "The patient's right is on the left." if case.volume.is_axial else "Sides are unknown."
    return [*rows, Text(" ".join(filter(None, [sides, about, CUT])), "note")]


def _window(volume: Volume) -> Window:
    return volume.first_window if volume.is_in_hounsfield_units else volume.scale


def _key(reading: LesionReading) -> str:
    if len(reading.outlines) == 1:
        return KEY.format(COLOUR_NAMES[0]) if reading.areas[POSSIBLE].any() else ""
    colours = zip(reading.outlines, cycle(COLOUR_NAMES))
    named = [f"{each.label} is {colour}" for each, colour in colours if each.lesions]
    return f"{KEY.format('coloured')} Of the classes, {some(named, 6)}." if named else ""


def _lesion_rows(volume: Volume, reading: LesionReading, index: int, own: Mask | None) -> list[Row]:
    """The slice and its maps, and perhaps three sections through the largest lesion."""
    axial = Section(volume, "axial", index)
    maps, picture = axial.maps(reading.maps), axial.picture(_window(volume))
    cut = AnatomyMask(anatomy_mask(axial.picture(volume.scale)))
    maps, picture = {name: cut.map(each) for name, each in maps.items()}, cut.picture(picture)
    names = ["vacuity"] if reading.has_no_answer else list(LESION_MAPS)
    panels = [lesion_panel(name, reading, picture, maps) for name in names]
    rows = [Row([_outlined(axial, reading, own), *panels], 4)]
    if reading.lesions and planes_of(volume) == PLANES:
        largest = reading.lesions[0]
        places = zip(PLANES, (largest.widest, *largest.centre), strict=True)
        sections = [_outlined(Section(volume, plane, at), reading, own) for plane, at in places]
        rows.append(Row(sections, 4, bars=False))
    return rows


def _outlined(section: Section, reading: LesionReading, own: Mask | None) -> Panel:
    zoom = SIDE / max(section.size)
    height, width = (max(1, round(side * zoom)) for side in section.size)
    picture = section.picture(_window(section.volume))
    cut = AnatomyMask(anatomy_mask(section.picture(section.volume.scale)))
    picture = resize(cut.picture(picture), (height, width))
    canvas = (np.broadcast_to(np.atleast_3d(picture), (height, width, 3)) * 255).astype(np.uint8)

    def lines(inside: Map) -> list[NDArray[np.int32]]:
        found = contours(cut.picture(inside), 0.5)
        return [np.rint((line * zoom - 0.5) * 16).astype(np.int32) for line in found]

    def rgb(colour: str) -> list[float]:
        return [255 * part for part in to_rgb(colour)]

    for number, outline in enumerate(reading.outlines):
        possible, _, sure = map(lines, section.outlines(outline))
        if possible:
            band = cv2.fillPoly(canvas.copy(), sure + possible, rgb(BAND_COLOUR), cv2.LINE_AA, 4)
            canvas = np.asarray(cv2.addWeighted(canvas, 0.6, band, 0.4, 0), np.uint8)
            cv2.polylines(canvas, sure, True, rgb(outline_colour(number)), 3, cv2.LINE_AA, 4)
    if own is not None:
        mine = lines(section.mask(own).astype(np.float32))
        cv2.polylines(canvas, mine, True, rgb(OWN_COLOUR), 2, cv2.LINE_AA, 4)
    subtitle = f"slice {section.index + 1}" if section.plane == "axial" else "through the finding"
    if section.plane != "axial":  # square, as a row of panels is
        gap = np.subtract(SIDE, (height, width))
        canvas = np.pad(canvas, [*((each // 2, each - each // 2) for each in gap), (0, 0)])
    return Panel(section.plane.capitalize(), subtitle, np.divide(canvas, 255, dtype=np.float32))
