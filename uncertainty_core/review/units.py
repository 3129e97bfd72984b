"""The unit of a case's sizes: millilitres, unless its spacing is unknown or cannot be right."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.volumes.spacing import Spacing, spacing_fault
from uncertainty_core.inputs.volumes.volume import Volume

TYPED_MM = (0.01, 20)


@dataclass(frozen=True)
class Unit:
    """``per_voxel`` is for a voxel of ``volume.slices``. ``note`` says where it comes from."""

    name: Literal["ml", "cm²", "voxels", "pixels"]
    per_voxel: float
    note: str = ""

    @property
    def is_physical(self) -> bool:
        return self.name in ("ml", "cm²")

    def spelt(self, size: float) -> str:
        if not self.is_physical:
            return f"{size:,.0f} {self.name}"
        if 0 < size < 0.05:
            return f"under 0.1 {self.name}"
        return f"{size:,.{int(size < 9.95)}f} {self.name}"

    def of(self, voxels: float) -> str:
        return self.spelt(voxels * self.per_voxel)


def unit_of(volume: Volume, is_head: bool = True) -> Unit:
    fault = spacing_fault(volume, is_head)
    return _plain(volume, fault) if fault else header_unit(volume)


def header_unit(volume: Volume) -> Unit:
    if volume.geometry is None:
        return _plain(volume, spacing_fault(volume))
    cubic = float(abs(np.linalg.det(volume.geometry.affine[:3, :3])))
    return _physical(volume, volume.spacing[1] * volume.spacing[2], cubic)


def typed_unit(volume: Volume, spacing: Spacing) -> Unit:
    """From millimetres between the slices, their rows and their columns."""
    if np.shape(spacing) != (3,) or not all(TYPED_MM[0] <= mm <= TYPED_MM[1] for mm in spacing):
        raise InputError(
            "A spacing is three numbers from {} to {} mm: between slices, rows and columns. "
            "Correct it.".format(*TYPED_MM)
        )
    step, down, across = spacing
    note = f"Sizes go by a typed spacing of {across:g} x {down:g} x {step:g} mm."
    return _physical(volume, down * across, step * down * across, note)


def _stored(volume: Volume) -> float:
    """How many of the file's voxels one of ``volume.slices`` is."""
    return float(np.prod(volume.shape[1:]) / np.prod(volume.size))


def _physical(volume: Volume, square_mm: float, cubic_mm: float, note: str = "") -> Unit:
    if len(volume) == 1:
        return Unit("cm²", _stored(volume) * square_mm / 100, note)
    return Unit("ml", _stored(volume) * cubic_mm / 1000, note)


def _plain(volume: Volume, why: str) -> Unit:
    name: Literal["voxels", "pixels"] = "voxels" if len(volume) > 1 else "pixels"
    return Unit(name, _stored(volume), f"{why}, so sizes are in {name}.")
