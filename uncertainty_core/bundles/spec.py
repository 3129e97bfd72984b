"""The content of ``model.json``."""

from abc import abstractmethod
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from uncertainty_core.bundles.architecture import Architecture
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError, some
from uncertainty_core.evidence.members import MemberAgreement
from uncertainty_core.evidence.readout import (
    Activation,
    EvidenceFunction,
    Evidential,
    Readout,
    Softmax,
)
from uncertainty_core.hub import HubWeights
from uncertainty_core.inputs.spelling import normalised_label
from uncertainty_core.parameters import Record
from uncertainty_core.preprocessing.fitting import Preprocessing

FORMAT_VERSION = 4  # earlier versions lack only parts that are optional
NOTICE = "For research and teaching, not for diagnosis."
MAX_CLASSES_LISTED = 30

Answer = Literal["opinion", "label", "labels", "words", "regions", "outline", "number", "boxes"]
"""What a model may give. With an ``"opinion"`` of an image, it has all the maps and experiments."""


class About(Record):
    """What only the model's maker can say.

    Attributes:
        summary: What the model recognises, in a line.
        notice: A warning shown wherever the model or its results appear.
        reads: The kind of image that it is for, such as "digits", "photos" or "heads".
        samples: The gallery in assets/samples/samples.toml that suits it.
        modality: DICOM's code for its scans, such as MR. A case of another gets no answer.
    """

    summary: str = ""
    notice: str = ""
    reads: str = ""
    samples: str = ""
    modality: str = ""
    data: str = ""
    credit: str = ""
    terms: str = ""
    limits: tuple[str, ...] = ()


class Provenance(Record):
    """How the model was made: the split in words, the recipe's options, and what went wrong."""

    split: str = ""
    recalibration: str = ""
    recipe: dict[str, Any] = Field({})
    warnings: tuple[str, ...] = ()


class Measure(Record):
    """A share in [0, 1] or a plain number, with its 95% interval and what it was measured on.

    ``of_clear`` marks a metric that no longer holds once the model is calibrated anew.
    """

    name: str
    value: FiniteFloat
    interval: tuple[FiniteFloat, FiniteFloat] | None = None
    on: str
    of_clear: bool = False
    unit: Literal["share", "number"] = "share"

    def spelt(self, value: float) -> str:
        if self.unit == "share":
            return f"{value:.1%}"
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


class Description(Record):
    """What the ``model.json`` of every task has. It declares what the model takes and gives."""

    gives: ClassVar[frozenset[Answer]] = frozenset()

    format_version: int = FORMAT_VERSION
    about: About = About()
    provenance: Provenance = Provenance()
    measures: tuple[Measure, ...] = ()
    task: str

    @property
    def takes(self) -> Literal["images", "rows"]:
        return "images"

    @property
    @abstractmethod
    def hub(self) -> HubWeights | None:
        """Weights that are fetched, not stored."""

    @abstractmethod
    def gist(self) -> str:
        """What kind of model it is, for a list."""

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """For its card."""


class Spec(Description):
    """Everything about a classifier that is not a tensor.

    Attributes:
        aliases: Other names that data sets use for the classes, such as WordNet ids.
        activation: What makes evidence of the scores.
        function: A user's own activation, which no bundle can hold.
        softmax: For a network that was not trained to be evidential, in place of ``activation``.
        position_scale: A factor on the evidence that ``activation`` gives at positions.
        presets: The CLEAR presets that it is calibrated for, if any; the first is its usual one.
    """

    gives = frozenset({"opinion", "label"})

    task: str = "classification"
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    aliases: dict[str, str] = Field({})
    architecture: Architecture
    preprocessing: Preprocessing
    activation: Activation | Literal["alpha", "function"]
    function: Annotated[EvidenceFunction | None, Field(exclude=True)] = None
    softmax: Softmax | None = None
    position_scale: Annotated[float, Field(gt=0, le=1)] = 1.0
    presets: tuple[Preset, ...] = ("default",)

    @model_validator(mode="after")
    def _names_are_consistent(self) -> Self:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("two classes have the same name")
        if not set(self.aliases.values()) <= set(self.classes):
            raise ValueError("an alias points to no class")
        if self.activation == "function" and not self.function:
            raise ValueError("the activation is missing")
        return self

    @property
    def hub(self) -> HubWeights | None:
        return self.architecture.hub

    @property
    def readout(self) -> Readout:
        if self.architecture.has_members:
            return MemberAgreement(classes=len(self.classes))
        activation = self.function or self.activation
        return self.softmax or Evidential(activation=activation, position_scale=self.position_scale)

    def gist(self) -> str:
        own = " Needs --model-factory." if self.architecture.source == "factory" else ""
        kind = "Outlines" if "outline" in self.gives else f"{len(self.classes):,} classes"
        return f"{kind}, {self._size()}.{own}"

    def _size(self) -> str:
        size = "{} x {} pixels".format(*self.preprocessing.size)
        if self.preprocessing.head:
            return f"{size} around the head"
        return f"{size} in the image's own proportions" if self.preprocessing.proportional else size

    def facts(self) -> dict[str, str]:
        name, source = self.architecture.name, self.architecture.source
        if self.hub:
            name = f"{self.hub.repository}, frozen and fetched from the Hugging Face hub"
        elif source != "doubtmap":
            name = f"{name} ({source})"
        colour = "grey" if len(self.preprocessing.fill) == 1 else "colour"
        evidence = (
            self.activation if self.readout.is_learnt else f"{self.readout.title.lower()}, read as"
        )
        presets = " and ".join(self.presets) + (" presets" if self.presets[1:] else " preset")
        return {
            "Classes": some(self.classes, MAX_CLASSES_LISTED),
            "Network": f"{name}; {evidence} evidence",
            "Input": f"{self._size()}, {colour}",
            "CLEAR": presets if self.presets else "not calibrated",
        }

    def class_index(self, label: str | None) -> int | None:
        """The class that a data set's label means, if any."""
        if label is None:
            return None
        name = label if label in self.classes else self.aliases.get(label, label)
        if name in self.classes:
            return self.classes.index(name)
        alike = [
            index
            for index, own in enumerate(self.classes)
            if normalised_label(own) == normalised_label(name)
        ]
        return alike[0] if len(alike) == 1 else None

    def class_named(self, wanted: str | int) -> int:
        """The class that a user means: a string is a name, and a number an index."""
        if isinstance(wanted, int):
            if not 0 <= wanted < len(self.classes):
                last = len(self.classes) - 1
                raise InputError(f"There is no class {wanted}. Choose an index from 0 to {last}.")
            return wanted
        index = self.class_index(wanted)
        if index is None:
            alike = [
                name for name in self.classes if normalised_label(wanted) in normalised_label(name)
            ]
            alike = alike or get_close_matches(wanted, self.classes)
            advice = (
                f"Did you mean {some(alike, 5)}?" if alike else f"Choose from {some(self.classes)}."
            )
            raise InputError(f'The model has no class "{wanted}". {advice}')
        return index

    def class_name(self, label: str) -> str:
        """The model's own name for a data set's label, or the label if it has none."""
        index = self.class_index(label)
        return label if index is None else self.classes[index]
