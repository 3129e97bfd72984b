"""The content of ``model.json``."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from uncertainty_core.clear.calibration import Preset
from uncertainty_core.evidence.activation import Activation
from uncertainty_core.networks.architecture import Architecture
from uncertainty_core.networks.preprocessing import Preprocessing

FORMAT_VERSION = 2  # version 1 lacks only parts that are optional


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class About(_Record):
    """What only the model's maker can say.

    Attributes:
        summary: What the model recognises, in a line.
        notice: A warning shown wherever the model or its results appear.
    """

    summary: str = ""
    notice: str = ""
    data: str = ""
    credit: str = ""
    terms: str = ""
    limits: tuple[str, ...] = ()


class Provenance(_Record):
    """How the model was made: the split in words, the recipe's options, and what went wrong."""

    split: str = ""
    recalibration: str = ""
    recipe: dict[str, Any] = {}
    warnings: tuple[str, ...] = ()


class Measure(_Record):
    """A measured share in [0, 1], with its 95% interval and what it was measured on.

    ``of_clear`` marks a figure that no longer holds once the model is calibrated anew.
    """

    name: str
    value: FiniteFloat
    interval: tuple[FiniteFloat, FiniteFloat] | None = None
    on: str
    of_clear: bool = False


class Spec(_Record):
    """Everything about a model that is not a tensor.

    Attributes:
        aliases: Other names that data sets use for the classes, such as WordNet ids.
        presets: The CLEAR presets that the bundle is calibrated for; the first is its usual one.
    """

    format_version: int = FORMAT_VERSION
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    aliases: dict[str, str] = {}
    architecture: Architecture
    preprocessing: Preprocessing
    activation: Activation
    presets: Annotated[tuple[Preset, ...], Field(min_length=1)] = ("default",)
    about: About = About()
    provenance: Provenance = Provenance()
    measures: tuple[Measure, ...] = ()

    @model_validator(mode="after")
    def _names_are_consistent(self) -> Self:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("two classes have the same name")
        if not set(self.aliases.values()) <= set(self.classes):
            raise ValueError("an alias points to no class")
        return self

    def class_index(self, label: str | None) -> int | None:
        """The class that a data set's label means, if any."""
        if label is None:
            return None
        name = label if label in self.classes else self.aliases.get(label, label)
        if name in self.classes:
            return self.classes.index(name)
        alike = [index for index, own in enumerate(self.classes) if _plain(own) == _plain(name)]
        return alike[0] if len(alike) == 1 else None

    def class_name(self, label: str) -> str:
        """The model's own name for a data set's label, or the label if it has none."""
        index = self.class_index(label)
        return label if index is None else self.classes[index]


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ").strip()
