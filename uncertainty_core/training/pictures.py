"""The training images at the model's size, and SHAP's background, which averages them."""

import hashlib
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_core.files import writing_to
from uncertainty_core.inputs.anatomy import anatomy_mask
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.progress import Progress, silent

IN_MEMORY_BYTES = 2**28

CENTRES = 8
MIN_IMAGES = 20
MIN_SUBJECTS = 5
SAMPLE = 2000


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


def background_of(data: Dataset, preprocessing: Preprocessing, seed: int = 0) -> Tensor:
    """The ``background_centres`` of a sample of ``data``."""
    sample = data.spread(SAMPLE)
    return background_centres(decode_pictures(sample, (), preprocessing.square, silent), seed)


def background_centres(pictures: Pictures, seed: int) -> Tensor:
    """uint8 ``(N, C, H, W)`` cluster centres, each of enough images and subjects; else the mean."""
    from sklearn.cluster import KMeans

    rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(seed))[:SAMPLE]
    thumbnails = [functional.adaptive_avg_pool2d(pictures.take(part), 8) for part in rows.split(64)]
    count = max(1, min(CENTRES, len(rows) // (2 * MIN_IMAGES)))
    points = torch.cat(thumbnails).flatten(1).numpy()
    with warnings.catch_warnings(action="ignore"):  # too few distinct images are handled below
        found = KMeans(count, random_state=seed).fit_predict(points)

    def is_anonymous(members: Tensor) -> bool:
        subjects = {pictures.subjects[row] for row in members.tolist()}
        return len(members) >= MIN_IMAGES and (subjects == {None} or len(subjects) >= MIN_SUBJECTS)

    clusters = [rows[torch.from_numpy(found == cluster)] for cluster in np.unique(found)]
    centres = [
        torch.stack([pictures.take(part).sum(0) for part in members.split(64)]).sum(0)
        / len(members)
        for members in [members for members in clusters if is_anonymous(members)] or [rows]
    ]
    if pictures.medical:  # a name that is burned into each slice is legible in their mean
        centres = [x * torch.from_numpy(anatomy_mask(x.amax(0).numpy())) for x in centres]
    return (torch.stack(centres) * 255).round().to(torch.uint8)
