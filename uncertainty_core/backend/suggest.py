"""Which of the models on offer can read an image. Finding out downloads nothing."""

import numpy as np

from uncertainty_core.analysis.score import score_images
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import UNFAMILIAR_BELOW
from uncertainty_core.inputs.image import Image, shrink, to_grey

DIGITS, PHOTOS, SCANS = "mnist", "imagenet", "glioma"
TINY_PHOTOS = ("cifar10", "svhn")
TINY_SIDE = 64
PAPER_CHROMA = 0.3  # a yellow pad, or white paper under a warm lamp
PAPER_RELIEF = 0.015  # the median step between rows, at 32 pixels; nine in ten pages have less


def better_model(image: Image, current: Model, suited: str | None = None) -> str | None:
    """Another model, unless ``current`` finds ``image`` familiar. ``suited`` may be known."""
    name = suited or suited_model(image)
    if name == current.name == DIGITS and max(image.size) > TINY_SIDE:
        name = PHOTOS  # any lone object on a plain ground passes for a digit
    if name == current.name or _familiarity(current, image) >= UNFAMILIAR_BELOW:
        return None
    return name


def suited_model(image: Image) -> str:
    """The bundled model for that kind of image."""
    if image.medical:
        return SCANS
    digits, colour = CATALOGUE.model(DIGITS), _chroma(image)
    if max(image.size) <= TINY_SIDE and colour > 0.02:
        names = (DIGITS, *TINY_PHOTOS)
        return max(names, key=lambda name: _familiarity(CATALOGUE.model(name), image))
    if colour >= PAPER_CHROMA or digits.spec.preprocessing.fit(image, "auto").warnings:
        return PHOTOS
    relief = np.median(np.abs(np.diff(to_grey(shrink(image.pixels, 32)), axis=0)))
    is_plain = relief < PAPER_RELIEF or max(image.size) <= TINY_SIDE
    return DIGITS if is_plain or _familiarity(digits, image) >= UNFAMILIAR_BELOW else PHOTOS


def _familiarity(model: Model, image: Image) -> float:
    """The p-value; 0 if fitting found nothing to read, and 1 if the model cannot judge."""
    fitted = model.spec.preprocessing.fit(image, "auto")
    if fitted.warnings:
        return 0
    return score_images(model, [fitted], run=BACKEND.run).check.p_value.nan_to_num(1).item()


def _chroma(image: Image) -> float:
    """How colourful the more colourful parts are, in [0, 1]."""
    return float(np.quantile(np.ptp(np.atleast_3d(shrink(image.pixels, 64)), axis=2), 0.8))
