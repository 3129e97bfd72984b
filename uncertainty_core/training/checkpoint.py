"""Training state on disk, so that an interrupted run carries on."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.files import replace_file


def checkpoints_for(bundle: Path) -> Path:
    """The hidden folder beside a bundle that holds its training state."""
    return bundle.resolve().with_name(f".{bundle.resolve().name}.checkpoint")


@dataclass(frozen=True)
class Checkpoint:
    """A file, and a fingerprint of the recipe and data, so that only the same run resumes."""

    path: Path | None
    fingerprint: str

    def save(self, state: dict[str, Any]) -> None:
        if self.path:
            buffer = io.BytesIO()
            torch.save(state | {"fingerprint": self.fingerprint}, buffer)
            replace_file(self.path, buffer.getvalue())

    def load(self) -> dict[str, Any] | None:
        if not (self.path and self.path.is_file()):
            return None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            if state["fingerprint"] == self.fingerprint:
                return state
            problem = "was made with other data or options"
        except Exception:  # whatever is wrong with it, the remedy is the same
            problem = "is damaged"
        message = f"The checkpoint of an earlier run {problem}, so training starts afresh."
        warnings.warn(message, DoubtmapWarning, stacklevel=2)
        return None
