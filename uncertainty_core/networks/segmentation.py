"""Semantic segmentation networks: scores at every position, pooled over a region for the whole."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.evidence.readout import Readout
from uncertainty_core.evidence.regions import main_class, region_weights
from uncertainty_core.networks.layouts import Layout, as_grid
from uncertainty_core.networks.outputs import (
    LEAST_PROBABILITY,
    ScoreNetwork,
    first_tensor,
    trial_forward,
)
from uncertainty_core.networks.positions import Positions

LIKENESS = 0.12  # the temperature of a softmax over the cosines between positions
CONTEXT = 0.5  # the power of a class's highest probability anywhere, as its prior elsewhere


@dataclass(frozen=True)
class Focus:
    """Which region a whole image's scores are the mean of. By default, its main class's.

    Attributes:
        index: That of another class instead, wherever it lies in each image.
        weights: Instead, one region for all images: ``(h, w, 1)``, or ``(h, w, K)`` by class.
        unrefined: Pool the logits as they leave the last layer, so that attributions add up.
    """

    index: int | None = None
    weights: Tensor | None = None
    unrefined: bool = False


_FOCUS: ContextVar[Focus | None] = ContextVar("focus", default=None)


@contextmanager
def focused(focus: Focus) -> Iterator[None]:
    """For this thread's passes alone, as other jobs may use the network in between."""
    token = _FOCUS.set(focus)
    try:
        yield
    finally:
        _FOCUS.reset(token)


class FeatureMap(ScoreNetwork):
    """A timm network's last ``(N, h, w, C)`` features."""

    def forward(self, batch: Tensor) -> Tensor:
        body: Any = self.body
        features = body.forward_features(batch)
        is_last = getattr(body, "output_fmt", "") == "NHWC"
        layout: Layout = "channels-last" if is_last else "channels-first"
        grid = as_grid(features, "tokens" if features.ndim == 3 else layout, batch.shape[2:])
        if grid is None:
            raise InputError("The backbone's tokens do not lie on a grid. Choose another --arch.")
        return grid.movedim(1, -1)


class ScoreMap(ScoreNetwork):
    """A segmentation network's own output, as ``(N, h, w, K)`` scores."""

    def forward(self, batch: Tensor) -> Tensor:
        values = by_position(self.traced(batch))
        return self.as_scores(values.flatten(0, 2)).unflatten(0, values.shape[:3])


class PositionsAsRows(nn.Module):
    """A segmentation network as a classifier of positions, to find out what it returns."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Tensor) -> Tensor:
        return by_position(first_tensor(self.network(batch))).flatten(0, 2)


def by_position(output: Tensor) -> Tensor:
    """``(N, h, w, K)`` from ``(N, K, h, w)``, or from ``(N, h, w)`` for a single score."""
    return output[..., None] if output.ndim == 3 else output.movedim(1, -1)


def is_segmentation(network: nn.Module, example: Tensor) -> bool:
    """Whether it returns scores for the places of an image, and not one row."""
    shape = first_tensor(trial_forward(network, example)).shape
    return min(shape[2:]) > 1 if len(shape) == 4 else shape[1:] == example.shape[2:]


def widest_convolution(network: nn.Module, example: Tensor) -> str | None:
    """The last of those that take the most channels. What enters it describes a place best."""
    calls: list[tuple[int, int, str]] = []
    names: dict[nn.Module, str] = {
        each: name for name, each in network.named_modules() if isinstance(each, nn.Conv2d)
    }

    def note(layer: nn.Module, args: Any) -> None:
        if args and len(args[0]) == len(example) and min(args[0].shape[2:]) > 1:
            calls.append((args[0].shape[1], len(calls), names[layer]))

    hooks = [layer.register_forward_pre_hook(note) for layer in names]
    trial_forward(network, example)
    for hook in hooks:
        hook.remove()
    return max(calls)[2] if calls else None


def position_head(features: int, hidden: tuple[int, ...], classes: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, width in enumerate(hidden, start=1):
        layers |= {f"hidden{number}": nn.Linear(features, width), f"gelu{number}": nn.GELU()}
        features = width
    return nn.Sequential(layers | {"scores": nn.Linear(features, classes)})


class ScoredPositions(NamedTuple):
    """``(N, h, w, K)`` scores, and for CLEAR the ``(N, h, w)`` distances if it is fitted."""

    scores: Tensor
    distances: Tensor | None


class SegmentationNetwork(nn.Module):
    """Our head on a backbone's features, or a user's own network; and CLEAR at every position.

    Attributes:
        head: CLEAR as ``ood``, and its ``scores`` unless the backbone gives them.
        feature_layer: Otherwise, the layer of the backbone whose input CLEAR reads, if any.
        readout: The model's, which the choice of a region needs.
    """

    readout: Readout

    def __init__(
        self,
        backbone: nn.Module,
        clear: nn.Module,
        scores: nn.Module | None = None,
        feature_layer: str | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.feature_layer = backbone, feature_layer
        self.head = nn.ModuleDict({"ood": clear} | ({"scores": scores} if scores else {}))

    @property
    def clear(self) -> Any:
        return self.head["ood"]

    @property
    def has_new_head(self) -> bool:
        return "scores" in self.head

    def with_clear(self, clear: nn.Module) -> "SegmentationNetwork":
        """Another network of the same weights."""
        scores = self.head["scores"] if self.has_new_head else None
        other = SegmentationNetwork(self.backbone, clear, scores, self.feature_layer).eval()
        other.readout = self.readout
        return other

    def forward(self, x: Tensor) -> Tensor:
        """``(N, K)``."""
        if (focus := _FOCUS.get()) and focus.unrefined:
            assert focus.weights is not None
            logits = self.logits_and_features(x)[0]
            return _over_region(logits, focus.weights)
        return self.positions(x).whole

    def positions(self, x: Tensor) -> Positions:
        scores, distances = self.read(x)
        focus = _FOCUS.get() or Focus()
        with torch.no_grad():
            evidence = self.readout.evidence(scores, at_positions=True)
            scales = torch.ones_like(scores[..., 0])
            if distances is not None:
                scales = self.clear.scales(distances, self.readout.probability(evidence), evidence)
            weights = focus.weights
            if weights is None:
                things, regions = self.clear.things.cpu().nonzero().flatten().tolist(), []
                for each in belief(evidence * scales[..., None]):
                    index = main_class(each, things) if focus.index is None else focus.index
                    regions.append(region_weights(each, index))
                weights = torch.stack(regions)[..., None]
        return Positions(_over_region(scores, weights), scores, scales)

    def read(self, x: Tensor) -> ScoredPositions:
        scores, features = self.logits_and_features(x)
        distances = self.clear.distances(features.detach()) if self.clear.is_fitted else None
        if self.has_new_head:
            scores, distances = _shared_among_alike(scores, features, distances)
        elif distances is not None:
            size = scores.shape[1:3]
            distances = functional.interpolate(distances[:, None], size, mode="bilinear")[:, 0]
        if not self.readout.is_learnt:  # a softmax leaves their mean open
            scores = scores - scores.mean(-1, keepdim=True)
        return ScoredPositions(scores, distances)

    def logits_and_features(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each has a grid of its own, with its channels last."""
        if self.has_new_head:
            features = self.backbone(x)
            return self.head["scores"](features), features
        if self.feature_layer is None:
            return self.backbone(x), x.movedim(1, -1)
        seen: list[Tensor] = []
        layer = self.backbone.get_submodule(f"body.{self.feature_layer}")
        with layer.register_forward_pre_hook(lambda _, args: seen.append(args[0])):
            return self.backbone(x), seen[-1].movedim(1, -1)


def _over_region(scores: Tensor, weights: Tensor) -> Tensor:
    """Weights by class serve each member's scores alike."""
    by_member = scores.unflatten(-1, (-1, weights.shape[-1]))
    return (by_member * weights.to(scores)[..., None, :]).sum((1, 2)).flatten(1)


def _shared_among_alike(
    logits: Tensor, features: Tensor, distances: Tensor | None
) -> ScoredPositions:
    """Means over the positions that look alike, so that a region follows an object.

    A class that is likely nowhere in the image is also made less likely everywhere.
    """
    directions, flat = functional.normalize(features.flatten(1, 2), dim=-1), logits.flatten(1, 2)
    likeness = (directions @ directions.mT / LIKENESS).softmax(-1)

    def shared(values: Tensor) -> Tensor:
        return (likeness @ values.softmax(-1).clamp(min=LEAST_PROBABILITY)).log()

    scores = shared(flat + CONTEXT * shared(flat).amax(1, keepdim=True))
    if distances is not None:
        distances = (likeness.detach() @ distances.flatten(1)[..., None]).view_as(distances)
    return ScoredPositions(scores.view_as(logits), distances)
