"""Doubtmap: see where an image classifier is unsure, and why.

The names in ``__all__`` are the public interface. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uncertainty_core.api import (
        InputError,
        Opinion,
        adapt,
        explain,
        fullgrad,
        load_model,
        read_image,
        read_volume,
        score,
        wrap,
    )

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


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `doubtmap --help` should not wait for it.
    if name in __all__:
        return getattr(import_module("uncertainty_core.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
