"""The request for an explanation, which the app, the command line and the library all make."""

import operator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictInt, StrictStr, field_validator

from uncertainty_core.attribution import MethodName
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.maps import ALWAYS, MAPS
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.networks.preprocessing import Fit
from uncertainty_core.parameters import Parameters


def _name_or_index(value: Any) -> Any:
    """NumPy's and torch's integers are indices too."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError("a class is a name or an index")
    return operator.index(value)


ClassName = Annotated[StrictInt | StrictStr, BeforeValidator(_name_or_index)]


class Options(Parameters):
    """Every parameter of an explanation. ``uc.explain`` documents them."""

    method: MethodName = "fullgrad"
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

    @property
    def shown(self) -> tuple[str, ...]:
        """The maps of the figure, in order: those that were named, or else the usual ones."""
        names = self.maps or usual_maps(self.method)
        if self.versus is not None and "contrast" not in names:
            return (*names, "contrast")
        return names


def usual_maps(method: MethodName) -> tuple[str, ...]:
    return ("classes", *ALWAYS) if method == "local" else ALWAYS
