"""The hyperparameters of training."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, ValidationError, field_validator

from uncertainty_core.bundles.spec import About
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError, reason
from uncertainty_core.evidence.losses import Loss
from uncertainty_core.evidence.nig import RegressionLoss
from uncertainty_core.evidence.readout import Activation
from uncertainty_core.inputs.read import read_file
from uncertainty_core.parameters import Record, Share
from uncertainty_core.preprocessing.fitting import Side
from uncertainty_core.preprocessing.scans import Atlas

PseudoOod = Literal["noise", "shuffle", "invert", "rotate"]
TrainingMethodName = Literal["edl", "r-edl", "i-edl", "red", "h-edl", "postnet"]
Count = Annotated[int, Field(ge=1)]
Weight = Annotated[FiniteFloat, Field(ge=0)]


class Recipe(Record):
    """The keys of a recipe file; docs/your-own-model.md explains each. ``None`` means "choose"."""

    # Network and input
    arch: str | None = None
    pretrained: bool = True
    frozen: bool | None = None
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] | None = None
    activation: Activation = "exp"
    size: tuple[Side, Side] | None = None
    mean: tuple[FiniteFloat, ...] | None = None
    std: tuple[FiniteFloat, ...] | None = None
    levels: tuple[FiniteFloat, FiniteFloat] | None = None
    bgr: bool | None = None
    handwriting: bool = False
    atlas: Atlas | None = None

    # Data
    rename: dict[str, str] = Field({})
    balance: bool = True
    calibration_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    test_share: Annotated[float, Field(ge=0, le=0.5)] | None = None
    jitter: Share = 0.08
    flip: bool = False
    blend_share: Share = 0.125
    pseudo_ood: tuple[PseudoOod, ...] = ("noise", "shuffle")
    ood_ratio: Share = 0.3
    outlined_on: str | None = None
    refused_sequences: tuple[str, ...] | None = None
    least_lesion_ml: Weight | None = None

    # Optimisation
    method: TrainingMethodName = "edl"
    loss: Loss | RegressionLoss = "log"
    evidence_weight: Weight = 0.001
    kl_weight: Weight = 0.002
    ood_weight: Weight = 0.5
    epochs: Count | None = None
    head_epochs: Annotated[int, Field(ge=0)] | None = None
    batch_size: Annotated[int, Field(ge=2)] = 64
    learning_rate: Annotated[FiniteFloat, Field(gt=0)] | None = None
    weight_decay: Weight = 0.05
    feature_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    # CLEAR and the card
    presets: Annotated[tuple[Preset, ...], Field(min_length=1)] = ("default",)
    layers: tuple[str, ...] | None = None
    folds: Annotated[int, Field(ge=3)] | None = None
    about: About = About()

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        return (size, size) if isinstance(size, int) else size

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _listed(cls, values: Any) -> Any:
        """One number stands for every channel, and an array or a tensor for its numbers."""
        values = values.flatten().tolist() if hasattr(values, "flatten") else values
        return (values,) if isinstance(values, int | float) else values

    @classmethod
    def of(cls, file: Path | None = None, **options: Any) -> Self:
        """The recipe in a TOML ``file``, with those ``options`` that are not ``None`` on top."""
        try:
            stored = tomllib.loads(read_file(file).decode("utf-8-sig")) if file else {}
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file} is not valid TOML ({reason(error)}). Correct it.") from error
        try:
            return cls(**stored | {k: value for k, value in options.items() if value is not None})
        except ValidationError as error:
            raise InputError(
                f"Bad training option, {reason(error)}. Correct or remove it."
            ) from error

    def chosen(self) -> dict[str, Any]:
        """What differs from the defaults, apart from the card's text."""
        return self.model_dump(mode="json", exclude={"about"}, exclude_defaults=True)

    def unless_given(self, **choices: Any) -> Self:
        """The recipe with ``choices`` wherever it leaves the choice open."""
        return self.model_copy(
            update={k: v for k, v in choices.items() if getattr(self, k) is None}
        )

    def with_defaults(self, **defaults: Any) -> Self:
        """The recipe with other defaults, for the options that the user did not set."""
        unset = {k: value for k, value in defaults.items() if k not in self.model_fields_set}
        return self.model_copy(update=unset)

    def about_data(self, name: str) -> About:
        """The card's text, which names the data set if the user's text does not."""
        return self.about.model_copy(update={"data": self.about.data or name})
