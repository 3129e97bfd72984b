"""Training state on disk, so that an interrupted run carries on."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from uncertainty_core.errors import warn
from uncertainty_core.files import clear_litter_beside, real, replace_file, shortened


def checkpoints_for(bundle: Path) -> Path:
    """The hidden folder beside a bundle that holds its training state."""
    folder = real(bundle)
    return folder.parent / f".{shortened(folder.name, 240)}.checkpoint"


def clear_checkpoints(folder: Path) -> None:
    """Remove the training state, and the folder unless it holds something else."""
    clear_litter_beside(folder / "model")
    with suppress(OSError):
        for path in folder.iterdir():
            if re.fullmatch("model|fold-[0-9]+", path.name):
                path.unlink()
        folder.rmdir()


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
        warn(f"The checkpoint of an earlier run {problem}, so training starts afresh.")
        return None
