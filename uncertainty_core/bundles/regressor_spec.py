"""The content of ``model.json`` for a model that answers with numbers."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from uncertainty_core.bundles.spec import Description
from uncertainty_core.networks.architecture import Architecture
from uncertainty_core.networks.hub import HubWeights
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.parameters import Record

Width = Annotated[int, Field(ge=1, le=16384)]


class Column(Record):
    """With its 1st, 50th and 99th percentiles in the training rows."""

    name: str
    low: FiniteFloat
    typical: FiniteFloat
    high: FiniteFloat


class PictureInput(Record):
    architecture: Architecture
    preprocessing: Preprocessing


class Boxes(Record):
    """A frozen detector, the shorter ``side`` that it sees, and the labels learnt from."""

    hub: HubWeights
    side: Annotated[int, Field(ge=64, le=1333)]
    labels: tuple[str, ...]
    features: Width


class RegressorSpec(Description):
    """It takes exactly one of ``columns``, ``pictures`` and ``boxes``.

    Attributes:
        centre, spread: The network's units: it predicts (target − centre) / spread.
        widening: The factor on every interval that makes it hold its share of held-out cases.
        edges: Between CLEAR's bins, in those units. Boxes are binned by their height.
    """

    task: Literal["regression", "detection"]
    target: str
    centre: FiniteFloat = 0
    spread: Annotated[FiniteFloat, Field(gt=0)] = 1
    widening: Annotated[FiniteFloat, Field(gt=0)] = 1
    edges: tuple[FiniteFloat, ...]
    hidden: tuple[Width, ...] = ()
    columns: tuple[Column, ...] = ()
    pictures: PictureInput | None = None
    boxes: Boxes | None = None

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        kinds = sum(map(bool, (self.columns, self.pictures, self.boxes)))
        if kinds != 1 or (self.task == "detection") != bool(self.boxes):
            raise ValueError("its task and its input do not agree")
        return self

    @property
    def hub(self) -> HubWeights | None:
        if self.pictures:
            return self.pictures.architecture.hub
        return self.boxes.hub if self.boxes else None

    def gist(self) -> str:
        if self.boxes:
            return "Detection."
        return f"Regression on {f'{len(self.columns)} columns' if self.columns else 'images'}."

    def facts(self) -> dict[str, str]:
        layers = f"hidden layers of {' and '.join(map(str, self.hidden))}"
        if self.boxes:
            taken = (
                f"Boxes of {', '.join(self.boxes.labels)}, in images {self.boxes.side} pixels on "
                "the shorter side"
            )
            layers = (
                f"{self.boxes.hub.repository}, frozen and fetched from the Hugging Face hub; "
                f"{layers}"
            )
        elif self.pictures:
            taken = "{} x {} pixels".format(*self.pictures.preprocessing.size)
            layers = self.pictures.architecture.name
        else:
            taken = ", ".join(column.name for column in self.columns)
        return {
            "Predicts": self.target,
            "Network": f"{layers}; a Normal-Inverse-Gamma head",
            "Input": taken,
            "CLEAR": f"default preset, {len(self.edges) + 1} bins",
        }
