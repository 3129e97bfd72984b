"""Which of the models on offer can read an image. Finding out downloads nothing."""

import numpy as np

from uncertainty_core.analysis.score import score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import UNFAMILIAR_BELOW
from uncertainty_core.inputs.image import Image, shrink, to_grey
from uncertainty_core.server.jobs import SERVER

TINY_SIDE = 64
PAPER_CHROMA = 0.3  # a yellow pad, or white paper under a warm lamp
PAPER_RELIEF = 0.015  # the median step between rows, at 32 pixels; nine in ten pages have less


def better_model(image: Image, current: Model, suited: str | None = None) -> str | None:
    """Another model, unless ``current`` finds ``image`` familiar. ``suited`` may be known."""
    name = suited or suited_model(image)
    if name == current.name == model_for("digits") and max(image.size) > TINY_SIDE:
        name = model_for("photos")  # any lone object on a plain ground passes for a digit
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
    if colour >= PAPER_CHROMA or digits.spec.preprocessing.fit(image, "auto").warnings:
        return model_for("photos")
    relief = np.median(np.abs(np.diff(to_grey(shrink(image.pixels, 32)), axis=0)))
    is_plain = relief < PAPER_RELIEF or max(image.size) <= TINY_SIDE
    is_digit = is_plain or _familiarity(digits, image) >= UNFAMILIAR_BELOW
    return digits.name if is_digit else model_for("photos")


def model_for(kind: str) -> str:
    return SERVER.catalogue.reading(kind)[0]


def _familiarity(model: Model, image: Image) -> float:
    """The p-value; 0 if fitting found nothing to read, and 1 if the model cannot judge."""
    fitted = model.spec.preprocessing.fit(image, "auto")
    if fitted.warnings:
        return 0
    return score_images(model, [fitted], run=SERVER.run).ood.p_value.nan_to_num(1).item()


def _chroma(image: Image) -> float:
    """How colourful the more colourful parts are, in [0, 1]."""
    return float(np.quantile(np.ptp(np.atleast_3d(shrink(image.pixels, 64)), axis=2), 0.8))
