"""The half of SigLIP or CLIP that reads images."""

import math
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.networks.members import unhooked


class ImageTower(nn.Module):
    """Images → unit vectors, to be compared with those of texts."""

    def __init__(self, both: Any) -> None:
        super().__init__()
        self.vision, self.projection = both.vision_model, getattr(both, "visual_projection", None)

    @property
    def pools_by_attention(self) -> bool:
        return self.projection is None

    def forward(self, x: Tensor) -> Tensor:
        pooled = self.vision(pixel_values=x).pooler_output
        return functional.normalize(self.projection(pooled) if self.projection else pooled)

    def by_patch(self, tokens: Tensor) -> Tensor:
        """``(N, h, w, D)``: what the attention pooling makes of each of ``(N, P, D)`` alone."""
        pooled = unhooked(self.vision.head)(tokens.flatten(0, 1)[:, None])
        side = math.isqrt(tokens.shape[1])
        return functional.normalize(pooled).view(len(tokens), side, side, -1)
