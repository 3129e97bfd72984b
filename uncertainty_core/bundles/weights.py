"""A bundle's weights and calibrations as safetensors, which every task writes and reads alike."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import torch
from pydantic import Field, FiniteFloat
from safetensors.torch import load, save
from torch import Tensor, nn

from uncertainty_core import hub
from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles.architecture import (
    Architecture,
    Factory,
    build_classifier,
    build_network,
)
from uncertainty_core.bundles.card import model_card
from uncertainty_core.bundles.spec import FORMAT_VERSION, Description
from uncertainty_core.clear.calibration import Calibration, ConflictProfile, Settings
from uncertainty_core.clear.geometry import Clusters, Geometry
from uncertainty_core.clear.local import LocalCalibration, PatchClusters
from uncertainty_core.errors import InputError, reason
from uncertainty_core.files import real
from uncertainty_core.networks.outputs import ScoreNetwork
from uncertainty_core.networks.own import COMPILED, load_state, working_copy
from uncertainty_core.parameters import Record
from uncertainty_core.preprocessing.fitting import Preprocessing


class _Header(Record):
    """The part of a calibration file that is not a tensor."""

    layers: Annotated[tuple[str, ...], Field(min_length=1)]
    reference: Annotated[FiniteFloat, Field(gt=0)]
    weights_digest: str
    tensors_digest: str = ""


class _CalibrationHeader(_Header):
    settings: Settings


H = TypeVar("H", bound=_Header)


def digest_of(tensors: Mapping[str, Tensor]) -> str:
    """SHA-256 of the names, shapes and bytes."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        tensor = tensors[name].detach().cpu()
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def pack_weights(weights: Mapping[str, Tensor]) -> bytes:
    """Each tensor in half precision where that loses nothing."""

    def compact(tensor: Tensor) -> Tensor:
        tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        if tensor.is_floating_point() and torch.equal(tensor.half().to(tensor.dtype), tensor):
            return tensor.half()
        return tensor

    return save({name: compact(tensor) for name, tensor in weights.items()})


def scoring_tensors(calibration: Calibration) -> dict[str, Tensor]:
    """What scores depend on, with each Cholesky factor as its lower triangle, row by row."""
    tensors = {
        "centre": calibration.centre,
        "spread": calibration.spread,
        "held_out": calibration.held_out,
    }
    for number, geometry in enumerate(calibration.geometries.values()):
        tensors[f"{number}.means"] = geometry.means.float()
        tensors[f"{number}.triangles"] = _triangles(geometry.factors).float()
        tensors[f"{number}.factor_of"] = geometry.factor_of
    return tensors


def pack_calibration(calibration: Calibration, weights_digest: str) -> bytes:
    tensors = scoring_tensors(calibration)
    tensors |= vars(calibration.profile) if calibration.profile else {}
    header = _CalibrationHeader(
        settings=calibration.settings,
        layers=tuple(calibration.geometries),
        reference=calibration.reference,
        weights_digest=weights_digest,
    )
    return _pack(tensors, header)


def unpack_calibration(content: bytes) -> tuple[Calibration, str]:
    """The calibration, and the digest of the weights that it was fitted on."""
    tensors, header = _unpack(content, _CalibrationHeader)
    geometries = {}
    for number, layer in enumerate(header.layers):
        means = tensors[f"{number}.means"].double()
        kind, width = (Clusters, 1) if header.settings.clustered else (Geometry, means.shape[1])
        factors = _matrices(tensors[f"{number}.triangles"].double(), width)
        geometries[layer] = kind(means, factors, tensors[f"{number}.factor_of"])
    calibration = Calibration(
        header.settings,
        geometries,
        tensors["centre"],
        tensors["spread"],
        header.reference,
        tensors["held_out"],
        ConflictProfile(tensors["raw"], tensors["diagnostics"]) if "raw" in tensors else None,
    )
    return calibration, header.weights_digest


def pack_local(local: LocalCalibration, weights_digest: str) -> bytes:
    tensors = {}
    for number, (layer, clusters) in enumerate(local.clusters.items()):
        tensors[f"{number}.unit"] = torch.tensor(clusters.unit, dtype=torch.float64)
        tensors[f"{number}.means"] = clusters.means
        tensors[f"{number}.triangles"] = _triangles(clusters.whiteners).half()
        tensors[f"{number}.usual"] = local.usual[layer]
    layers = tuple(local.clusters)
    header = _Header(layers=layers, reference=local.reference, weights_digest=weights_digest)
    return _pack(tensors, header)


def unpack_local(content: bytes) -> tuple[LocalCalibration, str]:
    """The conflict map's calibration, and the digest of the weights that it was fitted on."""
    tensors, header = _unpack(content, _Header)
    clusters, usual = {}, {}
    for number, layer in enumerate(header.layers):
        means = tensors[f"{number}.means"]
        whiteners = _matrices(tensors[f"{number}.triangles"].float(), means.shape[1])
        clusters[layer] = PatchClusters(tensors[f"{number}.unit"].item(), means, whiteners)
        usual[layer] = tensors[f"{number}.usual"]
    return LocalCalibration(clusters, usual, header.reference), header.weights_digest


def _pack(tensors: Mapping[str, Tensor], header: _Header) -> bytes:
    header = header.model_copy(update={"tensors_digest": digest_of(tensors)})
    contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
    return save(contiguous, metadata={"calibration": header.model_dump_json()})


def _unpack(content: bytes, kind: type[H]) -> tuple[dict[str, Tensor], H]:
    tensors = load(content)
    # safetensors hands out metadata only for files on disk; the header is a length and then JSON.
    length = int.from_bytes(content[:8], "little")
    metadata = json.loads(content[8 : 8 + length])["__metadata__"]
    header = kind.model_validate_json(metadata["calibration"])
    if digest_of(tensors) != header.tensors_digest:
        raise ValueError("its numbers do not match their checksum")
    return tensors, header


def _triangles(matrices: Tensor) -> Tensor:
    """By NumPy: torch's indexing starts its threads, which hang in a process that was forked."""
    rows, columns = np.tril_indices(matrices.shape[1])
    return torch.from_numpy(matrices.numpy(force=True)[:, rows, columns]).contiguous()


def _matrices(triangles: Tensor, width: int) -> Tensor:
    rows, columns = torch.tril_indices(width, width)
    matrices = triangles.new_zeros(len(triangles), width, width)
    matrices[:, rows, columns] = triangles
    return matrices


def bundle_files(
    folder: Path, spec: Description, network: nn.Module, calibrated: str
) -> dict[str, bytes]:
    """The description, card and weights. ``calibrated`` is the weights' digest at calibration."""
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


def check_calibration_matches_weights(
    folder: Path, weights_digest: str, fitted_on: Sequence[str]
) -> None:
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
