"""The interface of a map: its inputs, its legend, and its entry in the registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.attribution import AnyMethod
from uncertainty_core.attribution.protocol import Target
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.local import NO_POSITIONS, LocalOpinions
from uncertainty_core.maps.naming import Naming
from uncertainty_core.maps.uam import Map


@dataclass(frozen=True)
class Quantity:
    """A map's title, meaning, colours and fixed scale. Figure archives store these fields.

    Attributes:
        hue: The angle in CIELAB of the colours for high values.
        top: Where the scale ends. A ``signed`` one starts at −top, and one of ``amounts`` at 0.
    """

    name: str
    meaning: str
    colour: str
    hue: float
    top: float = 1.0
    scale: Literal["amounts", "signed", "classes"] = "amounts"


@dataclass(frozen=True)
class TargetClasses:
    """The classes that an image's maps are about, by index."""

    predicted: int
    target: int
    versus: int


@dataclass(frozen=True, eq=False)
class MapInputs:
    """What the model's passes gave for one image. Every map follows from it, with no model.

    Attributes:
        opinion: The one that weighs the maps: before CLEAR, or after.
        threshold: The belief above which a class counts as a rival.
        is_local: Whether the method was local opinions, and not an attribution.
        has_rivals: False for a multi-label model, whose doubts are the target's own.
        by_class: Each mapped class's attribution, or its local belief; the predicted one first.
        places: The opinion at each position, if the method or a map needs it.
        naming: What may be said of them.
        measured: By a map's name, the attribution of its ``target`` or the result of its ``probe``.
        residual, warning: As in ``Attribution``.
    """

    classes: tuple[str, ...]
    focus: TargetClasses
    opinion: Opinion
    threshold: float
    is_local: bool
    has_rivals: bool = True
    by_class: Mapping[int, Map] = field(default_factory=dict)
    places: LocalOpinions | None = None
    naming: Naming = field(default_factory=Naming)
    measured: Mapping[str, Map] = field(default_factory=dict)
    residual: float | None = None
    warning: str | None = None

    @property
    def local(self) -> LocalOpinions:
        assert self.places
        return self.places

    @property
    def is_segmented(self) -> bool:
        """Whether a segmentation model made it."""
        return self.places is not None and self.places.clear is not None

    def target_region(self) -> Tensor | None:
        """For a segmentation model, ``(h, w, 1)`` weights on the region of the mapped class."""
        return self.local.region(self.focus.target) if self.is_segmented else None

    def under(self, opinion: Opinion, scale: float | None) -> Self:
        """With the ``opinion`` after CLEAR and its ``scale``, or with the one before and none."""
        places = self.places and (
            replace(self.places, scale=1.0) if scale is None else self.places.after_clear(scale)
        )
        by_class = self.by_class
        if places and self.is_local:
            by_class = {index: places.belief(index) for index in by_class}
        return replace(self, opinion=opinion, places=places, by_class=by_class)

    def quoted(self, index: int) -> str:
        return f"“{self.classes[index]}”"


@dataclass(frozen=True, eq=False)
class MapLegend:
    """How to read one image's map, and why it may differ from the whole image's numbers.

    Attributes:
        subtitle: A few words, which stand above the map.
        note: A sentence, for where there is room.
        why_empty: Written across the map if it is all zero.
        brightness: A factor on the values that are drawn.
        top: In place of the quantity's.
        ends: Names for the two ends of a signed scale.
        names: For a map of classes, those worth naming, by index.
        strength: For a map of classes, each pixel's belief in its class, in [0, 1].
        values: What is drawn, if that is not the map itself.
    """

    subtitle: str
    note: str
    why_empty: str = ""
    brightness: float = 1.0
    top: float | None = None
    ends: tuple[str, str] | None = None
    names: Mapping[int, str] | None = None
    strength: Map | None = None
    values: NDArray[Any] | None = None


@dataclass(frozen=True)
class MapKind:
    """One entry of the registry.

    Attributes:
        definition: For the glossary.
        always: Whether every result has this map.
        target: What it needs an attribution method to differentiate, if anything.
        probe: A pass of its own that it needs, on the fitted image.
        needs_positions: Whether it needs the opinion at each position, whatever the method.
        limit: Any other reason why a model or a method cannot make it.
    """

    name: str
    quantity: Quantity
    definition: str
    compute: Callable[[MapInputs], NDArray[Any]]
    legend: Callable[[MapInputs], MapLegend]
    always: bool = False
    target: Callable[[TargetClasses, Calibration], Target] | None = None
    probe: Callable[[Model, Image], Map] | None = None
    needs_positions: bool = False
    limit: Callable[[Model, AnyMethod], str | None] = lambda _model, _method: None

    @property
    def follows_method(self) -> bool:
        """Whether the method makes it. The others are the same under every method."""
        return not self.needs_positions and self.probe is None

    def obstacle(self, model: Model, method: AnyMethod) -> str | None:
        """Why ``model`` cannot make this map by ``method``, and what to do instead."""
        if (self.needs_positions or method == "local") and not model.has_local_opinions:
            remedy = 'Use FullGrad (method "fullgrad"), or the region map.'
            return f"{model.name} {NO_POSITIONS} {remedy}"
        return self.limit(model, method)
