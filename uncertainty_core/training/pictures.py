"""The training images at the model's size, decoded once."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.files import writing_to
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.progress import Progress

IN_MEMORY_BYTES = 2**28


@dataclass(frozen=True)
class Pictures:
    """uint8 ``(N, H, W, C)`` pixels, on disk if they are many, with their ``(N,)`` classes."""

    pixels: NDArray[np.uint8]
    labels: Tensor
    subjects: tuple[str | None, ...]
    digest: str
    medical: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> Tensor:
        """``(n, C, H, W)`` pictures in [0, 1]."""
        return torch.from_numpy(np.asarray(self.pixels[rows.numpy()])).permute(0, 3, 1, 2) / 255


def decode_pictures(
    data: Dataset, classes: tuple[str, ...], preprocessing: Preprocessing, progress: Progress
) -> Pictures:
    """Read ``data``, whose images must all be readable."""
    digest, medical = hashlib.sha256(), False
    with (
        writing_to(Path(tempfile.gettempdir())),
        tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as spool,
    ):
        for row, item in enumerate(data.items):
            fitted = preprocessing.fit(item.read())
            content, medical = to_bytes(fitted.pixels).tobytes(), medical or fitted.medical
            spool.write(content)
            digest.update(content + str(item.label).encode())
            progress("Preparing images", (row + 1) / len(data))
        shape = (len(data), *preprocessing.size, len(preprocessing.fill))
        on_disk = spool.tell() > IN_MEMORY_BYTES
        spool.seek(0)
        pixels = (
            np.memmap(spool, np.uint8, mode="r", shape=shape)
            if on_disk
            else np.frombuffer(spool.read(), np.uint8).reshape(shape)
        )
    index = {name: number for number, name in enumerate(classes)}
    labels = torch.tensor([index.get(str(item.label), -1) for item in data.items])
    subjects = tuple(item.subject for item in data.items)
    return Pictures(pixels, labels, subjects, digest.hexdigest(), medical)
