"""The public interface, which ``uncertainty_core`` hands out lazily."""

from uncertainty_core.api.explaining import explain, fullgrad, score
from uncertainty_core.api.models import adapt, load_model, wrap
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.read import read_image, read_volume

__all__ = [
    "InputError",
    "Opinion",
    "adapt",
    "explain",
    "fullgrad",
    "load_model",
    "read_image",
    "read_volume",
    "score",
    "wrap",
]
