"""A bundle's description and weights, which every task writes and reads alike."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load
from torch import nn

from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles.card import model_card
from uncertainty_core.bundles.spec import FORMAT_VERSION, Description
from uncertainty_core.bundles.tensors import digest_of, pack_weights
from uncertainty_core.errors import InputError, reason
from uncertainty_core.files import real
from uncertainty_core.networks import hub
from uncertainty_core.networks.architecture import (
    Architecture,
    Factory,
    build_classifier,
    build_network,
)
from uncertainty_core.networks.features import ScoreNetwork
from uncertainty_core.networks.own import COMPILED, load_state, working_copy
from uncertainty_core.networks.preprocessing import Preprocessing


def bundle_files(
    folder: Path, spec: Description, network: nn.Module, calibrated: str
) -> dict[str, bytes]:
    """``calibrated`` is the digest that the weights had then."""
    weights = network.state_dict()
    if digest_of(weights) != calibrated:
        raise InputError(
            "The network's weights have changed since it was calibrated. "
            "Calibrate it again with uc.wrap, and save that."
        )
    if spec.hub and isinstance(getattr(network, "backbone", network), ScoreNetwork):
        weights = {name: value for name, value in weights.items() if name.startswith("head.")}
    current = spec.model_copy(update={"format_version": FORMAT_VERSION})
    return {
        bundle.SPEC: current.model_dump_json(indent=2).encode() + b"\n",
        bundle.CARD: model_card(real(folder).name, spec).encode(),
        bundle.WEIGHTS: pack_weights(weights),
    }


def check_belong_together(folder: Path, weights_digest: str, fitted_on: Sequence[str]) -> None:
    if set(fitted_on) - {weights_digest}:
        raise InputError(
            f"The calibration in {folder} was made for other weights, or the weights are "
            "damaged. Restore the files that belong together, or train the model again."
        )


def load_network(
    folder: Path,
    architecture: Architecture,
    preprocessing: Preprocessing,
    outputs: int,
    factory: Factory | None,
) -> nn.Module:
    stored = bundle.read_part(folder, bundle.WEIGHTS, load)
    if not all(tensor.isfinite().all() for tensor in stored.values()):
        raise bundle.damaged(folder, f"{bundle.WEIGHTS} holds NaN or infinite weights")
    pretrained, source = hub.fetch(architecture.hub) if architecture.hub else (None, None)
    architecture = architecture.model_copy(update={"hub": source})
    with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's seed
        classifier = build_classifier(architecture, preprocessing, factory)
        if architecture.source == "factory" and not any(COMPILED in name for name in stored):
            classifier = working_copy(classifier)
        try:
            if pretrained and architecture.source != "transformers":  # which renames as it loads
                load_state(classifier, pretrained, strict=False)  # the digest is checked later
            network = build_network(classifier, architecture, preprocessing, outputs)
            fetched = {k: v for k, v in network.state_dict().items() if not k.startswith("head.")}
            load_state(network, fetched | stored if source else stored)
        except RuntimeError as error:
            if architecture.source == "factory":
                raise InputError(
                    f"The weights in {folder} do not fit the network that the factory builds. "
                    "Name the factory that the bundle was made with."
                ) from error
            raise bundle.damaged(folder, f"its weights do not fit: {reason(error)}") from error
    return network
