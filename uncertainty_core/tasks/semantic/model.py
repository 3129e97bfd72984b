"""A model with a class at every position."""

from collections.abc import Sequence
from typing import Self, cast

from pydantic import model_validator
from torch import Tensor, nn

from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.evidence.regions import background_class
from uncertainty_core.networks.positions import Positions
from uncertainty_core.networks.segmentation import SegmentationNetwork


class SemanticSpec(Spec):
    """A classifier's description, and what training found out.

    Attributes:
        things: The classes that are objects and not background, if the masks said so.
        trained_on: The ``digest`` of each training photo, so that none is measured on.
    """

    gives = frozenset({"opinion", "regions"})

    task: str = "semantic-segmentation"
    things: tuple[str, ...] = ()
    trained_on: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _segments(self) -> Self:
        if not (self.architecture.segments and set(self.things) <= set(self.classes)):
            raise ValueError("the network does not segment, or a thing is no class")
        return self

    def gist(self) -> str:
        return f"Segments {super().gist()}"


class SemanticSegmenter(Model):
    """An image's scores are the mean over its largest sure region."""

    pooling = None

    def __post_init__(self) -> None:
        super().__post_init__()
        cast(SegmentationNetwork, self.module).readout = self.spec.readout

    @property
    def ground(self) -> int | None:
        return background_class(len(self.classes))

    @property
    def things(self) -> Sequence[int]:
        return tuple(map(self.classes.index, cast(SemanticSpec, self.spec).things))

    @property
    def has_local_opinions(self) -> bool:
        return True

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        return cast(SegmentationNetwork, network).positions(x)
