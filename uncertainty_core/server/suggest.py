"""Which of the models on offer can read an image. Finding out downloads nothing."""

import cv2
import numpy as np

from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import UNFAMILIAR_BELOW
from uncertainty_core.inputs.image import Image, resize, shrink, to_bytes, to_grey
from uncertainty_core.server.jobs import SERVER

TINY_SIDE, MARK_SIDE, WORKING_SIDE = 64, 64, 1024
PAPER_CHROMA = 0.3  # a yellow pad, or white paper under a warm lamp
# How much a stroke's width may vary, for a mark that the digit model finds familiar or does not.
MOST_UNEVENNESS = {True: 0.35, False: 0.2}


def better_model(image: Image, current: Model, suited: str | None = None) -> str | None:
    """Another model, unless ``current`` can read ``image``. ``suited`` may be known."""
    name = suited or suited_model(image)
    if name == current.name == model_for("photos"):
        found = SERVER.explain(current, image, Options(method="local"))
        return (
            model_for("photos of one thing") if found.ingredients.naming.main_is_unknown else None
        )
    if name == current.name == model_for("digits") and max(image.size) > TINY_SIDE:
        name = model_for("photos")  # a thin object on a plain ground passes for a digit
    if name == current.name or _familiarity(current, image) >= UNFAMILIAR_BELOW:
        return None
    return name


def suited_model(image: Image) -> str:
    """The bundled model for that kind of image."""
    if image.medical:
        return model_for("heads")
    digits, colour = SERVER.catalogue.model(model_for("digits")), _chroma(image)
    if max(image.size) <= TINY_SIDE and colour > 0.02:
        names = (digits.name, *SERVER.catalogue.reading("tiny photos"))
        return max(names, key=lambda name: _familiarity(SERVER.catalogue.model(name), image))
    if colour >= PAPER_CHROMA or (mark := digits.spec.preprocessing.fit(image, "auto")).warnings:
        return model_for("photos")
    if max(image.size) <= TINY_SIDE:
        return digits.name
    is_familiar = _familiarity(digits, image) >= UNFAMILIAR_BELOW
    is_written = _unevenness(image, mark) <= MOST_UNEVENNESS[is_familiar]
    return digits.name if is_written else model_for("photos")


def model_for(kind: str) -> str:
    return SERVER.catalogue.reading(kind)[0]


def _familiarity(model: Model, image: Image) -> float:
    """The p-value; 0 if fitting found nothing to read, and 1 if the model cannot judge."""
    fitted = model.spec.preprocessing.fit(image, "auto")
    if fitted.warnings:
        return 0
    return score_images(model, [fitted], run=SERVER.run).ood.p_value.nan_to_num(1).item()


def _unevenness(image: Image, mark: Image) -> float:
    """The stroke width's deviation over its mean. A pen's is even, and a skier's outline is not.

    Args:
        mark: What fitting took for a digit in ``image``.
    """
    from skimage.morphology import skeletonize

    assert mark.crop
    size = shrink(image.pixels, WORKING_SIDE).shape[:2]
    box = np.multiply(mark.crop.box, np.tile(np.divide(size, mark.crop.size), 2))
    top, left, bottom, right = box.clip(0).round().astype(int).tolist()
    grey, ink = (
        resize(each[top : bottom + 1, left : right + 1], (MARK_SIDE, MARK_SIDE))
        for each in (to_grey(resize(image.pixels, size)), mark.crop.lay(mark.pixels, size, 0))
    )
    near = cv2.dilate((ink > 0.2).astype(np.uint8), np.ones((3, 3))) > 0
    relief = (grey - cv2.medianBlur(to_bytes(grey), MARK_SIDE // 2 - 1) / 255) * near
    relief *= np.sign(relief.sum())
    strokes = relief > np.quantile(np.abs(relief[near]), 0.95) / 2
    widths = cv2.distanceTransform(strokes.astype(np.uint8), cv2.DIST_L2, 3)[skeletonize(strokes)]
    return float(widths.std() / widths.mean()) if widths.size else np.inf


def _chroma(image: Image) -> float:
    """How colourful the more colourful parts are, in [0, 1]."""
    return float(np.quantile(np.ptp(np.atleast_3d(shrink(image.pixels, 64)), axis=2), 0.8))
