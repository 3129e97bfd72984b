"""The region map (proposed in UAM §6): an opinion for each superpixel, kept alone and removed."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from uncertainty_core.analysis.explanation import Request
from uncertainty_core.analysis.score import occluded_evidence, score_batch
from uncertainty_core.bundles.model import Model
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.progress import Progress, silent

RegionTest = Literal["alone", "removed"]
RegionIndices = NDArray[np.int64]

MIN_REGIONS, MAX_REGIONS = 50, 100


@dataclass(frozen=True, eq=False)
class Regions:
    """Opinions by trial and region, beside that of the ``whole`` image.

    Attributes:
        labels: ``(H, W)`` region numbers, from 0.
    """

    image: Image
    fill: tuple[float, ...]
    classes: tuple[str, ...]
    labels: RegionIndices
    whole: Opinion
    trials: dict[RegionTest, list[Opinion]]
    unfamiliar: bool | None

    @property
    def count(self) -> int:
        return len(self.trials["alone"])

    def picture(self, trial: RegionTest, region: int) -> Pixels:
        """What the model was given."""
        kept = (self.labels == region) == (trial == "alone")
        kept = kept[..., None] if self.image.pixels.ndim == 3 else kept
        return np.where(kept, self.image.pixels, np.array(self.fill, np.float32))

    def table(self) -> pd.DataFrame:
        """A row per trial and region. ``belief`` is in the whole image's class."""
        answer = int(self.whole.belief.argmax())
        return pd.DataFrame(
            {"trial": trial, "region": region, "label": self.classes[int(each.belief.argmax())]}
            | {
                "belief": each.belief[answer],
                "vacuity": each.vacuity,
                "dissonance": each.dissonance,
            }
            for trial, found in self.trials.items()
            for region, each in enumerate(found)
        )


class RegionRequest(Request[Regions]):
    kind: Literal["regions"] = "regions"


def region_map(model: Model, image: Image, progress: Progress = silent) -> Regions:
    """What is left out of a fitted image gets the model's fill colour."""
    labels = superpixels(image.pixels)
    inside = torch.from_numpy(labels) == torch.arange(int(labels.max()) + 1)[:, None, None, None]
    tick, opinions = partial(progress, "Trying each region"), model.spec.readout.opinions
    evidence = occluded_evidence(model, image, torch.cat([~inside, inside]), tick)
    trials = dict(zip(get_args(RegionTest), map(opinions, evidence.chunk(2)), strict=True))
    scores = score_batch(model, [image], None)
    (whole,), fill = opinions(scores.evidence), model.spec.preprocessing.fill
    return Regions(image, fill, model.classes, labels, whole, trials, scores.ood.verdicts[0])


def superpixels(pixels: Pixels) -> RegionIndices:
    """From 50 to 100 SLIC regions, or an 8 x 8 grid where SLIC gives no such count."""
    from skimage.segmentation import slic

    colour = pixels.ndim == 3
    for stiffness in (1, 2, 5):
        for wanted in (75, 95, 60):
            compactness = stiffness * (20 if colour else 0.3)  # colour is in CIELAB, up to 100
            axis = -1 if colour else None
            labels = slic(pixels, wanted, compactness, start_label=0, channel_axis=axis)
            if MIN_REGIONS <= labels.max() + 1 <= MAX_REGIONS:
                return labels.astype(np.int64)
    rows, columns = (np.arange(side) * 8 // side for side in pixels.shape[:2])
    return 8 * rows[:, None] + columns
