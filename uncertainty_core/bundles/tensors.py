"""Weights and calibrations as safetensors, with the digests that tie them together."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated

import torch
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat
from safetensors.torch import load, save
from torch import Tensor

from uncertainty_core.clear.calibration import Calibration, Settings
from uncertainty_core.clear.geometry import Geometry


class CalibrationHeader(BaseModel):
    """The part of a calibration file that is not a tensor."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    settings: Settings
    layers: Annotated[tuple[str, ...], Field(min_length=1)]
    reference: Annotated[FiniteFloat, Field(gt=0)]
    weights_digest: str
    tensors_digest: str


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
        rows, columns = torch.tril_indices(*geometry.factors.shape[1:])
        tensors[f"{number}.means"] = geometry.means.float()
        tensors[f"{number}.triangles"] = geometry.factors[:, rows, columns].float()
        tensors[f"{number}.factor_of"] = geometry.factor_of
    return tensors


def pack_calibration(calibration: Calibration, weights_digest: str) -> bytes:
    tensors = scoring_tensors(calibration)
    header = CalibrationHeader(
        settings=calibration.settings,
        layers=tuple(calibration.geometries),
        reference=calibration.reference,
        weights_digest=weights_digest,
        tensors_digest=digest_of(tensors),
    )
    contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
    return save(contiguous, metadata={"calibration": header.model_dump_json()})


def unpack_calibration(content: bytes) -> tuple[Calibration, str]:
    """The calibration, and the digest of the weights that it was fitted on."""
    tensors = load(content)
    # safetensors hands out metadata only for files on disk; the header is a length and then JSON.
    length = int.from_bytes(content[:8], "little")
    metadata = json.loads(content[8 : 8 + length])["__metadata__"]
    header = CalibrationHeader.model_validate_json(metadata["calibration"])
    if digest_of(tensors) != header.tensors_digest:
        raise ValueError("its numbers do not match their checksum")

    geometries = {}
    for number, layer in enumerate(header.layers):
        means, triangles = tensors[f"{number}.means"], tensors[f"{number}.triangles"]
        width = means.shape[1]
        rows, columns = torch.tril_indices(width, width)
        factors = torch.zeros(len(triangles), width, width, dtype=torch.float64)
        factors[:, rows, columns] = triangles.double()
        geometries[layer] = Geometry(means.double(), factors, tensors[f"{number}.factor_of"])
    calibration = Calibration(
        header.settings,
        geometries,
        tensors["centre"],
        tensors["spread"],
        header.reference,
        tensors["held_out"],
    )
    return calibration, header.weights_digest
