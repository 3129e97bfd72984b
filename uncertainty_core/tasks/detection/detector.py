"""A frozen detector with its meta-model, which says how far each edge of a box may be off."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from uncertainty_core import hub
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.devices import device_of
from uncertainty_core.errors import InputError
from uncertainty_core.hub import HubWeights
from uncertainty_core.hub.repository import Repository
from uncertainty_core.inputs.image import Image, Pixels, to_bytes
from uncertainty_core.progress import Progress, silent
from uncertainty_core.tasks.regression.estimate import LEVEL, estimate
from uncertainty_core.tasks.regression.regressor import Boxes, Regressor, RegressorSpec

DETR = "facebook/detr-resnet-50"
MIN_SCORE = 0.7
EDGES = ("left", "top", "right", "bottom")
BANDS = [f"{prefix}{edge}_band" for prefix in ("", "adjusted_") for edge in EDGES]
COLUMNS = ["label", "score", *EDGES, *BANDS, "conflict", "ood_score", "p_value", "unfamiliar"]
MATCHED_FROM = 0.5  # IoU
GRID = 3


class DetectorSpec(RegressorSpec):
    gives = frozenset({"boxes"})


@dataclass(frozen=True, eq=False)
class Detections:
    """``(N, 4)`` corners in pixels, ``(N,)`` scores and labels, and ``(1, C, h, w)`` maps."""

    corners: Tensor
    scores: Tensor
    labels: Tensor
    maps: Sequence[Tensor]


class Adapter(Protocol):
    network: nn.Module
    labels: Sequence[str]
    source: HubWeights

    def find(self, pixels: Pixels, side: int) -> Detections: ...


class Detr:
    """DETR and its relatives from the Hugging Face hub, with their backbone's last three stages."""

    def __init__(self, weights: str | HubWeights) -> None:
        if not find_spec("transformers"):
            raise InputError(
                'Detection needs transformers. In the checkout, run: pip install ".[detection]"'
            )
        self.source = hub.fetch(weights)[1]
        repository = Repository(self.source.repository, self.source.revision)
        with torch.random.fork_rng(devices=[]):
            network = repository.pretrained_network("AutoModelForObjectDetection")
        if not hasattr(getattr(network, "model", None), "backbone"):
            raise InputError(f"{repository.name} is not like DETR. Choose {DETR} or a relative.")
        self.network: nn.Module = network.eval()
        self._processor = repository.own_processor()
        names = network.config.id2label
        self.labels: Sequence[str] = [names.get(k, str(k)) for k in range(max(names) + 1)]

    @torch.no_grad()
    def find(self, pixels: Pixels, side: int) -> Detections:
        rgb = np.broadcast_to(to_bytes(np.atleast_3d(pixels)), (*pixels.shape[:2], 3)).copy()
        size = {"shortest_edge": side, "longest_edge": side * 5 // 3}
        inputs = self._processor(
            rgb, size=size, input_data_format="channels_last", return_tensors="pt"
        )
        maps: list[Tensor] = []
        backbone = self.network.get_submodule("model.backbone")
        with backbone.register_forward_hook(lambda *call: maps.extend(x for x, _ in call[2][-3:])):
            output = self.network(**inputs.to(device_of(self.network)))
        (found,) = self._processor.post_process_object_detection(
            output, MIN_SCORE, [pixels.shape[:2]]
        )
        return Detections(found["boxes"], found["scores"], found["labels"], maps)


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
    seen = box_features(model.adapter, image.pixels, model.boxes.side)
    if not len(seen):
        return pd.DataFrame(columns=COLUMNS)
    seen = seen.take(seen.scores.argsort(descending=True))
    found = estimate(model.meta, seen.features)
    bands = [
        nig.half_width(LEVEL) * model.spec.spread * seen.sides
        for nig in (found.nig, found.adjusted)
    ]
    table = pd.DataFrame(np.hstack([seen.corners, *bands]), columns=[*EDGES, *BANDS])
    labels = [model.adapter.labels[label] for label in seen.labels.tolist()]
    table = table.assign(label=labels, score=seen.scores.numpy(), **found.findings())[COLUMNS]
    return in_pixels_of(table, image.reduced_from or image.size, image.size)


@dataclass(frozen=True, eq=False)
class BoxFeatures:
    """A row per box. ``features`` start with the log of its height, by which CLEAR bins it."""

    corners: Tensor
    scores: Tensor
    labels: Tensor
    features: Tensor

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def sides(self) -> Tensor:
        """``(N, 4)``: for each edge, the length that its error is measured in."""
        return (self.corners[:, 2:] - self.corners[:, :2]).clamp(min=1).repeat(1, 2)

    def take(self, rows: Tensor) -> Self:
        return type(self)(*(each[rows] for each in vars(self).values()))

    def arrays(self) -> dict[str, Array]:
        return {name: each.numpy() for name, each in vars(self).items()}

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def box_features(adapter: Adapter, pixels: Pixels, side: int) -> BoxFeatures:
    """Each stage's features are aligned to the box on a small grid, and averaged."""
    from torchvision.ops import roi_align

    found, (height, width) = adapter.find(pixels, side), pixels.shape[:2]
    shares = found.corners / found.corners.new_tensor([width, height] * 2)
    pooled = [
        roi_align(
            each, [shares * shares.new_tensor(each.shape[:1:-1] * 2)], GRID, aligned=True
        ).mean((2, 3))
        for each in found.maps
    ]
    sizes = (shares[:, 2:] - shares[:, :2]).clamp(min=1e-3).log().flip(1)
    features = torch.cat([sizes, found.scores.logit(1e-6)[:, None], shares, *pooled], dim=1)
    return BoxFeatures(*(x.cpu() for x in (found.corners, found.scores, found.labels, features)))


def match(seen: BoxFeatures, corners: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of ``seen`` that have a true box, and those boxes. The surest choose first."""
    from torchvision.ops import box_iou

    overlap = box_iou(seen.corners, corners) * (seen.labels[:, None] == labels)
    pairs = []
    for row in seen.scores.argsort(descending=True).tolist():
        if len(corners) and overlap[row].max() >= MATCHED_FROM:
            pairs.append((row, int(overlap[row].argmax())))
            overlap[:, pairs[-1][1]] = 0
    rows, columns = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T
    return rows, corners[columns]
