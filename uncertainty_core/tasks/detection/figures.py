"""Boxes drawn with their uncertainty bands."""

import cv2
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from uncertainty_core.analysis.score import flagged
from uncertainty_core.errors import counted
from uncertainty_core.figures.content.blocks import FigureContent, ResultFigure, Row
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import ACCENT, UNFAMILIAR, Panel
from uncertainty_core.figures.content.redaction import with_cut
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Image, Pixels, resize, to_bytes
from uncertainty_core.tasks.detection.detector import EDGES, Detector, in_pixels_of
from uncertainty_core.tasks.regression.estimate import LEVEL

SIDE, TAG = 800, 36  # pixels: the picture's longer side, and the height of a box's number
BAND_OPACITY = 0.45
NOTE = (
    f"Each true edge should lie within its band {LEVEL:.0%} of the time. CLEAR widens bands, and "
    "never moves a box. A question mark means unfamiliar; a band wider than its box fills it."
)


def detection_figure(
    model: Detector, image: Image, boxes: pd.DataFrame
) -> ResultFigure[pd.DataFrame]:
    """``boxes`` are in ``image``'s pixels. If it is a smaller copy, the result has the file's."""
    story, notice = detection_story(boxes), model.spec.about.notice
    panels = [
        Panel(title, "", drawn(image.pixels, boxes, prefix))
        for title, prefix in (("Before CLEAR", ""), ("After CLEAR", "adjusted_"))
    ]
    row = Row(with_cut(panels, AnatomyMask.of(image)), 2, bars=False)
    blocks: FigureContent = [*titled(story, model.name, notice), row]
    size = image.crop.size if image.crop else image.size
    boxes = in_pixels_of(boxes, size, image.size)
    caption = (
        f"Boxes found by {model.boxes.hub.repository}, in an image of {size[1]:,} x {size[0]:,} "
        f"pixels. {story} {NOTE} {notice}"
    )
    return ResultFigure("detection", boxes, blocks, caption.strip(), {"boxes": boxes})


def detection_story(boxes: pd.DataFrame) -> str:
    if boxes.empty:
        return "The detector finds nothing that it is sure of."
    unfamiliar, count = int(flagged(boxes).sum()), len(boxes)
    found = f"The detector finds {counted(count, 'object')}"
    if boxes["p_value"].isna().any():
        return f"{found}."
    if not unfamiliar:
        return f"{found}, like those that its bands were learnt on."
    which = f"{unfamiliar} of them {'is' if unfamiliar == 1 else 'are'}" if count > 1 else "it is"
    return f"{found}, and {which} unlike those that its bands were learnt on."


def drawn(pixels: Pixels, boxes: pd.DataFrame, prefix: str) -> Pixels:
    zoom = SIDE / max(pixels.shape[:2])
    height, width = (max(1, round(zoom * side)) for side in pixels.shape[:2])
    rgb = np.broadcast_to(np.atleast_3d(resize(pixels, (height, width))), (height, width, 3))
    canvas, marks = to_bytes(rgb).copy(), []
    for _, box in boxes.assign(unfamiliar=flagged(boxes)).iterrows():
        corners = zoom * box[list(EDGES)].to_numpy(float)
        bands = zoom * box[[f"{prefix}{edge}_band" for edge in EDGES]].to_numpy(float)
        # Outwards, a band stops at a fifth of the box, or one unfamiliar box would tint everything.
        outward = np.minimum(bands, np.tile(corners[2:] - corners[:2], 2) / 5) * (-1, -1, 1, 1)
        ring = np.zeros((height, width), bool)
        for edges, inside in ((corners + outward, True), (corners - bands * (-1, -1, 1, 1), False)):
            left, top, right, bottom = edges.clip(0, 2 * SIDE).round().astype(int)
            ring[top:bottom, left:right] = inside
        colour = 255 * np.array(to_rgb(UNFAMILIAR if box["unfamiliar"] else ACCENT))
        canvas[ring] = (1 - BAND_OPACITY) * canvas[ring] + BAND_OPACITY * colour
        doubt = "?" if box["unfamiliar"] else ""
        marks.append((corners.round().astype(int).tolist(), colour.tolist(), doubt))
    for corners, _, _ in marks:
        cv2.rectangle(canvas, corners[:2], corners[2:], (255, 255, 255), 2)
    taken: list[tuple[int, int]] = []
    for number, (corners, colour, doubt) in enumerate(marks, start=1):
        text, x, y = f"{number}{doubt}", max(0, corners[0]), max(0, corners[1] - TAG)
        while any(abs(x - other) < 1.5 * TAG and abs(y - top) < TAG for other, top in taken):
            x += TAG // 2
        taken.append((x, y))
        cv2.rectangle(canvas, (x, y), (x + 12 + 19 * len(text), y + TAG), colour, cv2.FILLED)
        font = cv2.FONT_HERSHEY_DUPLEX, 0.9, (255, 255, 255), 2, cv2.LINE_AA
        cv2.putText(canvas, text, (x + 6, y + TAG - 8), *font)
    return (canvas / 255).astype(np.float32)
