"""A lesion model's outlines and maps, drawn on the scan."""

from dataclasses import replace

import cv2
import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from uncertainty_core.figures.content.blocks import Block, Chart, Row, Series, Text
from uncertainty_core.figures.content.panels import BELIEF, DISSONANCE, UNFAMILIAR, VACUITY, Panel
from uncertainty_core.figures.content.redaction import CUT
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.image import Pixels, resize
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.sections import PLANES, Section, planes_of
from uncertainty_core.tasks.segmentation.model import POSSIBLE, SURE

SURE_COLOUR, BAND_COLOUR = "#2ee6c8", "#ff9a3c"  # belief's and dissonance's, lighter for a scan
SIDE = 640
KEY = "The green line is the sure outline, and the orange band reaches to the possible one."

LESION_MAPS = {
    "belief": (BELIEF, "in a lesion", "How strongly each place is taken for a lesion."),
    "vacuity": (VACUITY, "unknown tissue", "High where the tissue is unlike any that it learnt."),
    "dissonance": (
        replace(DISSONANCE, top=1),
        "lesion or not",
        "High where there is evidence both for and against a lesion.",
    ),
}


def lesion_panel(name: str, picture: Pixels, maps: dict[str, Map]) -> Panel:
    quantity, subtitle, note = LESION_MAPS[name]
    return Panel(quantity.name, subtitle, picture, maps[name], quantity, note=note)


def contours(values: Map, level: float) -> list[NDArray[np.float64]]:
    """Closed lines of (column, row), from the corner of the first pixel."""
    from contourpy import contour_generator

    lines = contour_generator(z=np.pad(values, 1), line_type="Separate").lines(level)
    return [np.asarray(line) - 0.5 for line in lines]


def area_chart(reading: LesionReading, current: int | None = None) -> Chart:
    """The sure and the possible outline, slice by slice."""
    x, unit = np.arange(len(reading.slices)) + 1, reading.unit
    sure, possible = (reading.areas[level] * unit.per_voxel for level in (SURE, POSSIBLE))
    top = max(possible.max(), 200 * unit.per_voxel)
    series = [
        Series("Possible", x, possible, DISSONANCE.colour, bars=True, opacity=0.45),
        Series("Sure", x, sure, BELIEF.colour, marker="circle" if len(x) < 8 else None),
    ]
    if len(gaps := x[reading.slices["in_range"].to_numpy() & ~reading.answered]):
        series.append(Series("No answer", gaps, np.full(len(gaps), top), UNFAMILIAR, None, "x"))
    return Chart(
        "Slice by slice",
        "Slice",
        unit.name,
        series,
        y_range=(-0.03 * top, 1.1 * top),
        ticks={int(each): str(each) for each in x} if len(x) < 8 else {},
        cursor=None if current is None else current + 1,
    )


def lesion_pictures(volume: Volume, reading: LesionReading, index: int) -> list[Block]:
    """The slice at ``index`` with its maps, and perhaps three cuts through the finding.

    Each is cut to the anatomy.
    """
    axial = Section(volume, "axial", index)
    maps, picture = axial.maps(reading.everywhere), axial.picture(volume.scale)
    cut = AnatomyMask(anatomy_mask(picture))
    maps, picture = {name: cut.map(each) for name, each in maps.items()}, cut.picture(picture)
    names = list(LESION_MAPS) if reading.answers_for(index) else ["vacuity"]
    panels = [_outlined(axial, reading), *(lesion_panel(name, picture, maps) for name in names)]
    sides = "The patient's right is on the left." if volume.is_axial else "Sides are unknown."
    key = KEY if reading.areas[POSSIBLE].any() else ""
    blocks: list[Block] = [Row(panels, 4), Text(" ".join(filter(None, [sides, key, CUT])), "note")]
    if reading.lesions and planes_of(volume) == PLANES:
        largest = reading.lesions[0]
        places = zip(PLANES, (largest.widest, *largest.centre), strict=True)
        cuts = [_outlined(Section(volume, plane, at), reading) for plane, at in places]
        blocks.insert(1, Row(cuts, 4, bars=False))
    return blocks


def _outlined(section: Section, reading: LesionReading) -> Panel:
    zoom = SIDE / max(section.size)
    height, width = (max(1, round(side * zoom)) for side in section.size)
    picture = section.picture(section.volume.scale)
    cut = AnatomyMask(anatomy_mask(picture))
    picture = resize(cut.picture(picture), (height, width))
    canvas = (np.broadcast_to(np.atleast_3d(picture), (height, width, 3)) * 255).astype(np.uint8)
    belief = cut.picture(section.maps(reading.maps)["belief"])
    sure, possible = (
        [np.rint((line * zoom - 0.5) * 16).astype(np.int32) for line in contours(belief, level)]
        for level in (SURE, POSSIBLE)
    )
    green, orange = (np.multiply(to_rgb(x), 255).tolist() for x in (SURE_COLOUR, BAND_COLOUR))
    if possible:
        band = cv2.fillPoly(canvas.copy(), sure + possible, orange, cv2.LINE_AA, 4)
        canvas = np.asarray(cv2.addWeighted(canvas, 0.6, band, 0.4, 0), np.uint8)
        cv2.polylines(canvas, sure, True, green, 3, cv2.LINE_AA, 4)
    subtitle = f"slice {section.index + 1}" if section.plane == "axial" else "through the finding"
    if section.plane != "axial":  # square, as a row of panels is
        gap = np.subtract(SIDE, (height, width))
        canvas = np.pad(canvas, [*((each // 2, each - each // 2) for each in gap), (0, 0)])
    return Panel(section.plane.capitalize(), subtitle, np.divide(canvas, 255, dtype=np.float32))
