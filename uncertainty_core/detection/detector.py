"""A frozen detector with its meta-model, which says how far each edge of a box may be off."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from uncertainty_core.bundles.regressor_spec import Boxes, RegressorSpec
from uncertainty_core.detection.adapter import Adapter, Detr
from uncertainty_core.detection.boxes import sight
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress, silent
from uncertainty_core.regression.estimate import LEVEL, estimate
from uncertainty_core.regression.regressor import Regressor, load_regressor

EDGES = ("left", "top", "right", "bottom")
BANDS = [f"{prefix}{edge}_band" for prefix in ("", "adjusted_") for edge in EDGES]
COLUMNS = ["label", "score", *EDGES, *BANDS, "conflict", "ood_score", "p_value", "unfamiliar"]


@dataclass(frozen=True, eq=False)
class Detector:
    """``save`` is public; the rest may change."""

    meta: Regressor
    adapter: Adapter = field(repr=False)

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def spec(self) -> RegressorSpec:
        return self.meta.spec

    @property
    def digest(self) -> str:
        return self.meta.digest

    @property
    def boxes(self) -> Boxes:
        assert self.spec.boxes
        return self.spec.boxes

    @cached_property
    def module(self) -> nn.Module:
        return nn.ModuleList([self.adapter.network, self.meta.module])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the meta-model as a bundle, which names the detector."""
        self.meta.save(folder)


def load_detector(folder: Path, device: torch.device, name: str = "") -> Detector:
    meta = load_regressor(folder, device, name=name)
    assert meta.spec.boxes
    detector = Detector(meta, Detr(meta.spec.boxes.hub))
    detector.module.to(device)
    return detector


def in_pixels_of(
    boxes: pd.DataFrame, size: tuple[int, int], found_in: tuple[int, int]
) -> pd.DataFrame:
    """Boxes and bands that were found in one copy of an image, for a copy of another ``size``."""
    down, across = np.divide(size, found_in)
    zooms = zip([*EDGES, *BANDS], [across, down] * 6, strict=True)
    return boxes.assign(**{name: boxes[name] * zoom for name, zoom in zooms})


def detect(model: Detector, image: Image, progress: Progress = silent) -> pd.DataFrame:
    """A row per box, the surest first. A band is a 90% interval's half-width, in pixels."""
    progress("Finding objects", 0)
    seen = sight(model.adapter, image.pixels, model.boxes.side)
    if not len(seen):
        return pd.DataFrame(columns=COLUMNS)
    seen = seen.take(seen.scores.argsort(descending=True))
    found = estimate(model.meta, seen.features)
    bands = [
        nig.reach(LEVEL) * model.spec.spread * seen.sides for nig in (found.nig, found.adjusted)
    ]
    table = pd.DataFrame(np.hstack([seen.corners, *bands]), columns=[*EDGES, *BANDS])
    labels = [model.adapter.labels[label] for label in seen.labels.tolist()]
    table = table.assign(label=labels, score=seen.scores.numpy(), **found.findings())[COLUMNS]
    return in_pixels_of(table, image.reduced_from or image.size, image.size)
