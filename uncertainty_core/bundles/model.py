"""A network with everything needed to use it, in memory."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar, cast

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles import weights
from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.migration import migrated
from uncertainty_core.bundles.saving import write_bundle
from uncertainty_core.bundles.spec import Description, Spec
from uncertainty_core.bundles.weights import (
    bundle_files,
    check_calibration_matches_weights,
    load_network,
)
from uncertainty_core.chunks import batch_size, retry_on_out_of_memory
from uncertainty_core.clear.calibration import UNCALIBRATED, Calibration, Preset
from uncertainty_core.clear.local import LocalCalibration
from uncertainty_core.devices import device_lock, device_of, fast_layout, network_lock
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.read import ImageSource, read_for_model
from uncertainty_core.networks.folded import editable, folded_if_possible
from uncertainty_core.networks.layers import LayerSurvey, survey_layers
from uncertainty_core.networks.positions import (
    Pooling,
    Positions,
    find_pooling,
    scores_by_position,
    smoothed,
)
from uncertainty_core.networks.segmentation import Focus, focused
from uncertainty_core.preprocessing.fitting import Fit, stack
from uncertainty_core.progress import Progress, silent

T = TypeVar("T")
TRIAL_SIDE = 96
GRAPH_COST = 8  # an image with its graph and gradients takes the room of this many without


class AnyModel(Protocol):
    """What the model of every task has. Its ``spec`` declares what it takes and gives."""

    @property
    def name(self) -> str: ...
    @property
    def spec(self) -> Description: ...
    @property
    def module(self) -> nn.Module: ...
    @property
    def digest(self) -> str: ...
    def save(self, folder: str | os.PathLike[str]) -> None: ...


@dataclass(frozen=True, eq=False)
class Model:
    """A model with an opinion of an image: a network, its preprocessing, readout and CLEAR.

    ``classes``, ``network``, ``preprocess`` and ``save`` are public; the rest may change.

    Attributes:
        module: The ``network``, for code that neither changes it nor hands it on.
        background: uint8 ``(N, C, H, W)`` averages of many images, for SHAP to start from.
        local: For the conflict map, if the network has a convolution and was calibrated for it.
        all_clear: The verdict where the ``ground`` is the answer.
    """

    all_clear: ClassVar[str] = ""

    name: str
    spec: Spec = field(repr=False)
    module: nn.Module = field(repr=False)
    calibrations: Mapping[Preset, Calibration] = field(repr=False)
    background: Tensor = field(repr=False)
    local: LocalCalibration | None = field(default=None, repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the network's outputs."""
        return self.spec.classes

    @property
    def ground(self) -> int | None:
        """A class that means "nothing here", if there is one."""
        return None

    @property
    def things(self) -> Sequence[int]:
        """The classes that are objects and not background, if the model knows which."""
        return ()

    @property
    def network(self) -> nn.Module:
        """Preprocessed batch → class scores. Edits and hooks on it take effect at once."""
        return editable(self.module)

    def preprocess(self, image: ImageSource, *, fit: Fit = "resize") -> Tensor:
        """The ``(1, C, H, W)`` tensor that the network sees for ``image``."""
        fitted = self.spec.preprocessing.fit(read_for_model(image), fit)
        with device_lock(self.device):
            return self.network_input(stack([fitted]))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as a bundle, replacing any bundle that is there. Other files stay."""
        if self.spec.function:
            raise InputError(
                "A bundle holds no code, so it cannot hold your activation function. Apply that in "
                'the network\'s forward, and wrap the network with output="evidence".'
            )
        target = Path(folder).expanduser()
        with device_lock(self.device):
            files = bundle_files(target, self.spec, self.module, self.weights_digest)
        files[bundle.BACKGROUND] = save({"centres": self.background.contiguous()})
        for preset, each in self.calibrations.items():
            name = bundle.CALIBRATION.format(preset=preset)
            files[name] = weights.pack_calibration(each, self.weights_digest)
        if self.local:
            files[bundle.LOCAL] = weights.pack_local(self.local, self.weights_digest)
        write_bundle(target, files)

    def with_spec(self, **changes: Any) -> Self:
        return replace(self, spec=self.spec.model_copy(update=changes))

    def __post_init__(self) -> None:
        _ = self.weights_digest  # taken now, while the weights are those that were calibrated

    @cached_property
    def weights_digest(self) -> str:
        return weights.digest_of(self.module.state_dict())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that a score depends on.

        Saved reviews are filed under it, so a bundle must keep its digest in every release: that is
        why it leaves out defaults, which a release may add to, and how files are laid out.
        """
        parts = {"classes", "preprocessing", "activation", "softmax", "position_scale", "presets"}
        parts |= type(self.spec).model_fields.keys() - Spec.model_fields.keys()  # of another kind
        facts = [self.spec.model_dump(include=parts, exclude_defaults=True), self.weights_digest]
        facts += [weights.digest_of({"": self.background})]
        if self.spec.architecture.dropout or "labels" in self.spec.gives:
            facts += [str(self.spec.architecture.dropout), self.spec.task]
        if self.spec.function:  # known by what it does
            scores = torch.linspace(-20, 20, 64 * len(self.classes)).view(64, -1)
            facts += [weights.digest_of({"": self.spec.readout.evidence(scores)})]
        for each in self.calibrations.values():
            settings = each.settings.model_dump(exclude_defaults=True)
            facts += [
                {"reference": each.reference} | settings,
                weights.digest_of(weights.scoring_tensors(each)),
            ]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        return digest.hexdigest()

    @cached_property
    def survey(self) -> LayerSurvey:
        with network_lock(self.module), focused(Focus()):  # no region of another image applies
            return survey_layers(self.module, self._example)

    @cached_property
    def pooling(self) -> Pooling | None:
        """Where a classifier pools its positions, and so where its head can be put to them."""
        with network_lock(self.module):
            return retry_on_out_of_memory(lambda _: find_pooling(self.module, self._trial), 1)[0]

    @property
    def device(self) -> torch.device:
        return device_of(self.module)

    def fast_network(self, layers: Sequence[str] = ()) -> nn.Module:
        """``module``, or a faster copy that gives the same scores and the same ``layers``."""
        with focused(Focus()):
            return folded_if_possible(self.module, layers, lambda: self._trial, self._layout)

    @property
    def _example(self) -> Tensor:
        return self.network_input(self.spec.preprocessing.blank())

    @property
    def _trial(self) -> Tensor:
        """For finding out how it is built. A small image does, if it takes any size."""
        form, is_timm = self.spec.preprocessing, self.spec.architecture.source == "timm"
        if not (is_timm and form.proportional and form.multiple == 1):
            return self._example
        return self.network_input(form.blank([min(side, TRIAL_SIDE) for side in form.size]))

    @property
    def _layout(self) -> torch.memory_format:
        """Other people's networks may rely on the usual one."""
        is_foreign = self.spec.architecture.source in ("factory", "transformers")
        return torch.contiguous_format if is_foreign else fast_layout(self.device)

    @property
    def has_local_opinions(self) -> bool:
        return self.pooling is not None

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        """By ``module``, or by its fast copy."""
        assert self.pooling
        scores, by_position = scores_by_position(network, self.pooling, x)
        return Positions(scores, smoothed(by_position, self.pooling))

    def calibration(self, preset: Preset | None = None) -> Calibration:
        """The calibration for ``preset``, or the model's usual one."""
        if not self.calibrations:
            raise InputError(self.why_uncalibrated())
        if preset is not None and preset not in self.calibrations:
            raise InputError(
                f'{self.name} is not calibrated for the preset "{preset}". Choose '
                f"{' or '.join(self.calibrations)}. Or run doubtmap calibrate with --preset."
            )
        return self.calibrations[preset or self.spec.presets[0]]

    def calibration_if_any(self, preset: Preset | None = None) -> Calibration:
        """The same, for opinions and maps, which can do without."""
        is_missing = not self.calibrations and preset in (None, "default")
        return UNCALIBRATED if is_missing else self.calibration(preset)

    def why_uncalibrated(self) -> str:
        return (
            f"{self.name} has no ordinary images to compare with, so CLEAR is off and familiarity "
            "cannot be judged. Give some, with or without labels, to doubtmap calibrate or uc.wrap."
        )

    def network_input(self, pictures: Tensor) -> Tensor:
        """``(N, C, H, W)`` pictures in [0, 1], normalised and beside the weights."""
        weight = next(self.module.parameters())
        return self.arranged(self.spec.preprocessing.normalise(pictures.to(weight)))

    def arranged(self, batch: Tensor) -> Tensor:
        """In the layout that is fastest for several images."""
        return batch if len(batch) == 1 else batch.to(memory_format=self._layout)

    @property
    def batch_size(self) -> int:
        """How many images to run at once, without gradients."""
        return batch_size(self.spec.preprocessing.size, self.device)

    @property
    def gradient_batch_size(self) -> int:
        """How many images, or classes of one image, may share a pass with gradients."""
        height, width = self.spec.preprocessing.size
        rows = batch_size((GRAPH_COST * height, width), self.device)
        is_ours = self.spec.architecture.source == "doubtmap"
        return rows if rows > 1 and (is_ours or self.survey.keeps_rows) else 1

    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        """float64 evidence in main memory, from the network's output."""
        evidence = self.spec.readout.evidence(scores.detach().cpu().double(), at_positions)
        if not evidence.isfinite().all():
            raise InputError(f"{self.name} gave NaN or infinite scores. Check its weights.")
        return evidence


def require_opinions(model: object) -> Model:
    """``model``, provided that it gives an opinion of an image."""
    if isinstance(model, Model):
        return model
    if isinstance(spec := getattr(model, "spec", None), Description):
        raise InputError(
            f"{cast(AnyModel, model).name} is a {spec.task} model, and this needs a classifier. "
            f"Use it with scan, evaluate or uc.score, or on the {spec.task.capitalize()} page."
        )
    raise InputError(
        f"A {type(model).__name__} is not a Doubtmap model. "
        "Get one from uc.load_model, uc.adapt or uc.wrap."
    )


def locked(
    function: Callable[..., T], model: AnyModel, *arguments: object, progress: Progress = silent
) -> T:
    """A ``Run`` for a model that several threads may use."""
    with network_lock(model.module):
        return function(model, *arguments, progress=progress)


def load_bundle(
    kind: type[Model],
    spec: Spec,
    folder: Path,
    device: torch.device,
    factory: Factory | None,
    name: str,
) -> Model:
    """Read a bundle's tensors. Nothing in it is unpickled or run."""
    packed = {
        preset: bundle.read_part(
            folder, bundle.CALIBRATION.format(preset=preset), weights.unpack_calibration
        )
        for preset in spec.presets
    }
    background = bundle.read_part(folder, bundle.BACKGROUND, lambda data: load(data)["centres"])
    if background.shape[1:] != spec.preprocessing.blank().shape[1:]:
        raise bundle.damaged(folder, f"{bundle.BACKGROUND} and {bundle.SPEC} differ in image size")
    network = load_network(
        folder, spec.architecture, spec.preprocessing, len(spec.classes), factory
    ).to(device)
    calibrations = {preset: calibration for preset, (calibration, _) in packed.items()}
    local, digests = None, [fitted_on for _, fitted_on in packed.values()]
    if (bundle.current_folder(folder) / bundle.LOCAL).exists():
        local, fitted_on = bundle.read_part(folder, bundle.LOCAL, weights.unpack_local)
        digests.append(fitted_on)
    model = kind(name, spec, network, calibrations, background, local)
    check_calibration_matches_weights(folder, model.weights_digest, digests)
    return migrated(model)
