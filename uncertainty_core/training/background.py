"""SHAP's background: a few averages that are nobody's image."""

import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.inputs.anatomy import anatomy_mask
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.pictures import Pictures, decode_pictures

CENTRES = 8
MIN_IMAGES = 20
MIN_SUBJECTS = 5
SAMPLE = 2000


def background_of(
    data: Dataset, preprocessing: Preprocessing, seed: int = 0, progress: Progress = silent
) -> Tensor:
    """The ``background_centres`` of a sample of ``data``."""
    sample = data.spread(SAMPLE)
    return background_centres(decode_pictures(sample, (), preprocessing.square, progress), seed)


def background_centres(pictures: Pictures, seed: int) -> Tensor:
    """uint8 ``(N, C, H, W)`` cluster centres, each of enough images and subjects; else the mean."""
    from sklearn.cluster import KMeans

    rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(seed))[:SAMPLE]
    thumbnails = [functional.adaptive_avg_pool2d(pictures.take(part), 8) for part in rows.split(64)]
    count = max(1, min(CENTRES, len(rows) // (2 * MIN_IMAGES)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # fewer distinct images than clusters is handled below
        found = KMeans(count, random_state=seed).fit_predict(
            torch.cat(thumbnails).flatten(1).numpy()
        )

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
