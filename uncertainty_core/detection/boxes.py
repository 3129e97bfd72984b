"""An image's detected boxes, each with its features and, where it is known, its true place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.detection.adapter import Adapter
from uncertainty_core.inputs.image import Pixels

MATCHED_FROM = 0.5  # IoU
GRID = 3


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


def sight(adapter: Adapter, pixels: Pixels, side: int) -> BoxFeatures:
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
