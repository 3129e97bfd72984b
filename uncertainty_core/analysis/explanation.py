"""The request for an explanation, and its result: plain data, with no graph or device tensor."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictInt,
    StrictStr,
    field_validator,
    model_validator,
)

from uncertainty_core.attribution import METHODS, AnyMethod, method_of
from uncertainty_core.attribution.own import own_method
from uncertainty_core.attribution.protocol import Method
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import OodScore, Preset
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS, Maps, default_method
from uncertainty_core.maps.protocol import MapInputs
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.parameters import Parameters
from uncertainty_core.preprocessing.fitting import Fit

ROUGH_PASSES = 4
LEAST_REDRAWN = 0.01  # every class that is believed more than this has its map anyway


R = TypeVar("R")


def _name_or_index(value: Any) -> Any:
    """NumPy's and torch's integers are indices too."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError("a class is a name or an index")
    return operator.index(value)


def _ours_or_own(value: Any) -> AnyMethod:
    if callable(value):
        return own_method(value)
    if not (isinstance(value, Method) or (isinstance(value, str) and value in METHODS)):
        raise ValueError(f"the methods are {', '.join(METHODS)}, or a function of your own")
    return value


def _stored_name(method: AnyMethod) -> str:
    return f"own-{method.title}" if isinstance(method, Method) else method


MethodField = Annotated[AnyMethod, PlainValidator(_ours_or_own), PlainSerializer(_stored_name)]
ClassName = Annotated[StrictInt | StrictStr, BeforeValidator(_name_or_index)]


class Options(Parameters):
    """Every parameter of an explanation. ``uc.explain`` documents them."""

    method: MethodField = "fullgrad"
    layer: str | None = None
    target: ClassName | None = None
    versus: ClassName | None = None
    maps: tuple[str, ...] = ()
    fit: Fit = "resize"
    preset: Preset | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] = DISSONANCE_THRESHOLD
    adjusted_maps: bool | None = None
    steps: Annotated[int, Field(ge=2)] = 32
    samples: Annotated[int, Field(ge=1)] = 64
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("maps", mode="before")
    @classmethod
    def _known_maps(cls, names: Any) -> tuple[str, ...]:
        listed = tuple(dict.fromkeys([names] if isinstance(names, str) else names or ()))
        if not set(listed) <= set(MAPS):
            raise ValueError(f"the maps are {', '.join(MAPS)}")
        return listed

    @model_validator(mode="after")
    def _layer_is_read(self) -> Self:
        if self.layer is not None and self.method != "gradcam":
            raise ValueError('layer: only the method "gradcam" reads one layer')
        return self

    @classmethod
    def for_model(cls, model: Model, method: Any = "auto", **values: Any) -> Self:
        """From a caller's values, with the method that ``"auto"`` means for ``model``."""
        if method != "auto":
            return cls.of(method=method, **values)
        options = cls.of(**values)
        return options.model_copy(update={"method": default_method(model, options.maps)})

    def unweighed(self) -> Self:
        """With the usual values for what ``Findings.redrawn`` can change without the model."""
        threshold = DISSONANCE_THRESHOLD if self.threshold >= LEAST_REDRAWN else self.threshold
        return self.model_copy(update={"threshold": threshold, "adjusted_maps": None})

    def adjusts(self, given: MapInputs) -> bool:
        """Whether the maps are after CLEAR. Unless that is said, a segmentation model's are."""
        return given.is_segmented if self.adjusted_maps is None else self.adjusted_maps

    def rough(self) -> Self:
        """For a first look. It is this very request, if the method takes no longer anyway."""
        effort = {"ig": {"steps": ROUGH_PASSES}, "shap": {"samples": ROUGH_PASSES}}
        return self.model_copy(update=effort.get(self.method_name, {}))

    @property
    def method_name(self) -> str:
        """For file names and keys."""
        return _stored_name(self.method)

    @property
    def method_title(self) -> str:
        return method_of(self.method).title

    @property
    def shown(self) -> tuple[str, ...]:
        """The maps of the figure, in order: those that were named, or else the usual ones."""
        names = self.maps or usual_maps(self.method)
        if self.versus is not None and "contrast" not in names:
            return (*names, "contrast")
        return names


class Request(Parameters, Generic[R]):
    """Every parameter of a result of type ``R``. Figure archives store the fields."""

    kind: str


def distinct_methods(given: Iterable[Any]) -> list[AnyMethod]:
    """Each once. Own functions of one name are numbered, since results go by their titles."""
    methods: dict[str, AnyMethod] = {}
    taken = {each.title for each in METHODS.values()}
    for number, each in enumerate(given, start=1):
        method = Options.of(method=each).method
        if isinstance(method, Method) and method.title in taken | methods.keys():
            method = replace(method, title=f"{method.title}_{number}")
        methods[method_of(method).title] = method
    return list(methods.values())


def usual_maps(method: AnyMethod) -> tuple[str, ...]:
    return ("classes", *ALWAYS) if method == "local" else ALWAYS


@dataclass(frozen=True, eq=False)
class ResultMetadata:
    """The model and the request behind a result, as far as figures and manifests need them.

    Attributes:
        verdicts: For the classes that have a sentence of their own.
    """

    options: Options
    background: tuple[Image, ...]
    model_name: str
    model_digest: str
    classes: tuple[str, ...]
    notice: str
    readout_note: str
    verdicts: Mapping[int, str]
    held_out_scores: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Findings:
    """What a model makes of one image.

    Attributes:
        label: The predicted class's name.
        opinion, adjusted: The opinion before and after CLEAR.
        image: What the model was given, before normalisation.
        residual: FullGrad's relative completeness residual or IG's convergence delta, else None.
        warnings: Reasons not to take the maps at face value.
        ingredients: What the maps were made from.
    """

    label: str
    opinion: Opinion
    adjusted: Opinion
    latent: OodScore
    maps: Maps = field(repr=False)
    image: Image = field(repr=False)
    residual: float | None
    warnings: tuple[str, ...]
    origin: ResultMetadata = field(repr=False)
    ingredients: MapInputs = field(repr=False)

    def redrawn(self, options: Options) -> Self:
        """The same maps under the threshold and the opinion of ``options``. This needs no model."""
        adjusts = options.adjusts(self.ingredients)
        changes = {"threshold": options.threshold, "adjusted_maps": adjusts}
        origin = replace(self.origin, options=self.origin.options.model_copy(update=changes))
        if origin.options == self.origin.options:
            return self
        given = replace(self.ingredients, threshold=options.threshold)
        if adjusts != self.origin.options.adjusted_maps:
            opinion = self.adjusted if adjusts else self.opinion
            given = given.under(opinion, self.latent.scale if adjusts else None)
        return replace(self, maps=Maps.of(given, self.maps), origin=origin, ingredients=given)

    def row(self) -> dict[str, Any]:
        """The columns of ``uc.score``, ready for JSON."""
        return {
            "label": self.label,
            "belief": float(self.opinion.belief.max()),
            "vacuity": self.opinion.vacuity,
            "dissonance": self.opinion.dissonance,
            "adjusted_vacuity": self.adjusted.vacuity,
            "conflict": self.latent.conflict,
            "ood_score": self.latent.ood_score,
            "p_value": None if math.isnan(self.latent.p_value) else self.latent.p_value,
            "unfamiliar": self.latent.unfamiliar,
        }


class MapRequest(Request[R]):
    over_original: bool = False


class ExplainRequest(MapRequest[Findings]):
    """Inputs after the first are SHAP's background."""

    kind: Literal["explain"] = "explain"
    options: Options = Options()


class CompareRequest(MapRequest[Sequence[Findings]]):
    kind: Literal["compare"] = "compare"
    options: tuple[Options, ...]


class GridCell(Parameters):
    """One result in a grid, by the numbers of its model and its input."""

    model: int
    input: int
    options: Options


class GridRequest(MapRequest[Sequence[Sequence[Findings]]]):
    kind: Literal["grid"] = "grid"
    rows: tuple[tuple[GridCell, ...], ...]
    labels: tuple[str, ...]
    panels: tuple[str, ...]
