"""The request for an explanation, which the app, the command line and the library all make."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Self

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
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.maps import ALWAYS, MAPS, default_method
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.networks.preprocessing import Fit
from uncertainty_core.parameters import Parameters

ROUGH_PASSES = 4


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
    adjusted_maps: bool = False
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
