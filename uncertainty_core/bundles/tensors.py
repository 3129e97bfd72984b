"""Weights and calibrations as safetensors, with the digests that tie them together."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, TypeVar

import numpy as np
import torch
from pydantic import Field, FiniteFloat
from safetensors.torch import load, save
from torch import Tensor

from uncertainty_core.clear.calibration import Calibration, Profile, Settings
from uncertainty_core.clear.clusters import Clusters
from uncertainty_core.clear.geometry import Geometry
from uncertainty_core.clear.local import Clouds, LocalCalibration
from uncertainty_core.parameters import Record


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
        Profile(tensors["raw"], tensors["diagnostics"]) if "raw" in tensors else None,
    )
    return calibration, header.weights_digest


def pack_local(local: LocalCalibration, weights_digest: str) -> bytes:
    tensors = {}
    for number, (layer, clouds) in enumerate(local.clouds.items()):
        tensors[f"{number}.unit"] = torch.tensor(clouds.unit, dtype=torch.float64)
        tensors[f"{number}.means"] = clouds.means
        tensors[f"{number}.triangles"] = _triangles(clouds.whiteners).half()
        tensors[f"{number}.usual"] = local.usual[layer]
    layers = tuple(local.clouds)
    return _pack(
        tensors, _Header(layers=layers, reference=local.reference, weights_digest=weights_digest)
    )


def unpack_local(content: bytes) -> tuple[LocalCalibration, str]:
    """The conflict map's calibration, and the digest of the weights that it was fitted on."""
    tensors, header = _unpack(content, _Header)
    clouds, usual = {}, {}
    for number, layer in enumerate(header.layers):
        means = tensors[f"{number}.means"]
        whiteners = _matrices(tensors[f"{number}.triangles"].float(), means.shape[1])
        clouds[layer] = Clouds(tensors[f"{number}.unit"].item(), means, whiteners)
        usual[layer] = tensors[f"{number}.usual"]
    return LocalCalibration(clouds, usual, header.reference), header.weights_digest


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
