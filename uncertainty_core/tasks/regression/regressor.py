"""A regressor with its description and its CLEAR calibration, in memory and as a bundle."""

import hashlib
import os
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, FiniteFloat, model_validator
from safetensors.torch import load, save
from torch import Tensor, nn

from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles import weights
from uncertainty_core.bundles.architecture import Architecture, Factory, evidential_head
from uncertainty_core.bundles.migration import FIXED_IN_VERSION, is_misread
from uncertainty_core.bundles.saving import write_bundle
from uncertainty_core.bundles.spec import Description
from uncertainty_core.chunks import batch_size
from uncertainty_core.clear.bins import binned_evidence
from uncertainty_core.clear.calibration import Calibration, Observations
from uncertainty_core.devices import device_lock, device_of
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.nig import Nig
from uncertainty_core.hub import HubWeights
from uncertainty_core.networks.layers import capture_layers, survey_layers
from uncertainty_core.networks.own import load_state
from uncertainty_core.parameters import Record
from uncertainty_core.preprocessing.fitting import Preprocessing

Width = Annotated[int, Field(ge=1, le=16384)]
ROWS_AT_ONCE = 4096
NO_CONFLICT = 1e300  # a reference that no raw conflict reaches
CALIBRATION = bundle.CALIBRATION.format(preset="default")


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

    gives = frozenset({"number"})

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
    def takes(self) -> Literal["images", "rows"]:
        return "rows" if self.columns else "images"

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


class Standardise(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) / self.spread


def row_network(spec: RegressorSpec) -> nn.Sequential:
    """For a table's rows, or for the features of boxes, which have four targets."""
    width, targets = (spec.boxes.features, 4) if spec.boxes else (len(spec.columns), 1)
    head = evidential_head(width, spec.hidden, 4 * targets, dropout=0)
    return nn.Sequential(OrderedDict(backbone=Standardise(width), head=head)).eval()


def nig_of(spec: RegressorSpec, scores: Tensor) -> Nig:
    """A box's targets are the detector's errors. Their γ is 0, so that the box never moves."""
    nig = Nig.from_scores(scores)
    nig = nig._replace(beta=nig.beta * spec.widening**2)
    return nig._replace(gamma=torch.zeros_like(nig.gamma)) if spec.boxes else nig


@dataclass(frozen=True, eq=False)
class Regressor:
    """``network`` and ``save`` are public; the rest may change.

    Attributes:
        typical: An average input for each bin, or one for all, to explain a conflict against.
    """

    name: str
    spec: RegressorSpec = field(repr=False)
    module: nn.Module = field(repr=False)
    calibration: Calibration = field(repr=False)
    typical: Tensor = field(repr=False)

    def __post_init__(self) -> None:
        _ = self.weights_digest  # taken now, while the weights are those that were calibrated

    @property
    def network(self) -> nn.Module:
        return self.module

    def with_spec(self, **changes: Any) -> Self:
        return replace(self, spec=self.spec.model_copy(update=changes))

    def read_out(self, inputs: Tensor, layers: Sequence[str] = ()) -> tuple[Nig, Observations]:
        """One pass over rows, or over pictures in [0, 1]. It keeps the graph, if there is one."""
        spec, x = self.spec, inputs.to(next(self.module.parameters()))
        with capture_layers(self.module, layers or list(self.calibration.geometries)) as latents:
            scores = self.module(spec.pictures.preprocessing.normalise(x) if spec.pictures else x)
        nig = nig_of(spec, scores.cpu().double())
        if not all(part.isfinite().all() for part in nig):
            raise InputError("The model gave NaN or infinite values. Check the inputs' units.")
        where = inputs[:, 0].cpu().double() if spec.boxes else nig.gamma[:, 0]
        evidence = binned_evidence(where, where.new_tensor(spec.edges), nig.gamma[:, 0])
        seeds = inputs.detach().cpu().float().flatten(1).contiguous().view(torch.int32).sum(1).abs()
        return nig, Observations(evidence, {k: x.cpu().double() for k, x in latents.items()}, seeds)

    def prediction(self, nig: Nig) -> Tensor:
        """``(N,)``, in the target's units."""
        return self.spec.centre + self.spec.spread * nig.gamma[:, 0]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as a bundle, replacing any bundle that is there."""
        target = Path(folder).expanduser()
        with device_lock(device_of(self.module)):
            files = weights.bundle_files(target, self.spec, self.module, self.weights_digest)
        files[CALIBRATION] = weights.pack_calibration(self.calibration, self.weights_digest)
        files[bundle.BACKGROUND] = save({"centres": self.typical.contiguous()})
        write_bundle(target, files)

    @property
    def batch_size(self) -> int:
        pictures, device = self.spec.pictures, device_of(self.module)
        return batch_size(pictures.preprocessing.size, device) if pictures else ROWS_AT_ONCE

    @cached_property
    def weights_digest(self) -> str:
        return weights.digest_of(self.module.state_dict())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that a score depends on."""
        skip: dict[str, Any] = dict.fromkeys(["about", "provenance", "measures"], True)
        skip |= {"format_version": True, "boxes": {"hub": {"revision"}}}
        spec = self.spec.model_dump_json(exclude=skip, exclude_defaults=True)
        clear = weights.digest_of(weights.scoring_tensors(self.calibration))
        return hashlib.sha256(f"{spec}{self.weights_digest}{clear}".encode()).hexdigest()


def load_regressor(
    spec: RegressorSpec, folder: Path, device: torch.device, factory: Factory | None, name: str
) -> Regressor:
    """Read a bundle's tensors. Nothing in it is unpickled or run."""
    calibration, fitted_on = bundle.read_part(folder, CALIBRATION, weights.unpack_calibration)
    typical = bundle.read_part(folder, bundle.BACKGROUND, lambda data: load(data)["centres"])
    if own := spec.pictures:
        network = weights.load_network(folder, own.architecture, own.preprocessing, 4, factory)
    else:
        with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's seed
            network = row_network(spec)
        bundle.read_part(folder, bundle.WEIGHTS, lambda data: load_state(network, load(data)))
    if any(len(each.means) != len(spec.edges) + 1 for each in calibration.geometries.values()):
        raise bundle.damaged(folder, f"{CALIBRATION} and {bundle.SPEC} differ in their bins")
    model = Regressor(name, spec, network.to(device), calibration, typical)
    weights.check_calibration_matches_weights(folder, model.weights_digest, [fitted_on])
    return _migrated(model)


def _migrated(stored: Regressor) -> Regressor:
    """With CLEAR off, if it was calibrated on misread layers. The digest stays."""
    pictures, clear = stored.spec.pictures, stored.calibration
    if stored.spec.format_version >= FIXED_IN_VERSION or not pictures:
        return stored
    example = pictures.preprocessing.normalise(pictures.preprocessing.blank())
    if not is_misread(clear.geometries, survey_layers(stored.module, example)):
        return stored
    warn(
        f"{stored.name}: An earlier release calibrated CLEAR on layers whose channels it mistook "
        "for places, so CLEAR is off and familiarity is not judged. Train the model again."
    )
    off = replace(clear, reference=NO_CONFLICT, held_out=clear.held_out[:0])
    model = replace(stored, calibration=off)
    vars(model)["digest"] = stored.digest
    return model
