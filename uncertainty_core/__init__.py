"""Doubtmap: see where an image classifier is unsure, and why.

The names in ``__all__`` are the public interface. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uncertainty_core.api.experiments import (
        deletion_curves,
        invert_features,
        latent_view,
        region_map,
        sweep,
    )
    from uncertainty_core.api.explaining import conflict_map, explain, explain_many, fullgrad
    from uncertainty_core.api.models import adapt, load_model, wrap
    from uncertainty_core.api.results import grid
    from uncertainty_core.api.scoring import score
    from uncertainty_core.api.volumes import explain_volume
    from uncertainty_core.errors import InputError
    from uncertainty_core.evidence.opinion import Opinion
    from uncertainty_core.inputs.read import read_image
    from uncertainty_core.inputs.volumes.read import read_volume

__all__ = [
    "InputError",
    "Opinion",
    "adapt",
    "conflict_map",
    "deletion_curves",
    "explain",
    "explain_many",
    "explain_volume",
    "fullgrad",
    "grid",
    "invert_features",
    "latent_view",
    "load_model",
    "read_image",
    "read_volume",
    "region_map",
    "score",
    "sweep",
    "wrap",
]

# Lightest first: reading a file should not wait for torch, nor ``doubtmap --help`` for anything.
_HOMES = (
    "errors",
    "inputs.read",
    "inputs.volumes.read",
    "evidence.opinion",
    "api.models",
    "api.scoring",
    "api.results",
    "api.explaining",
    "api.experiments",
    "api.volumes",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
