"""The unit in which a scan's lesions are measured."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uncertainty_core.analysis.lesions import LEAST_HEAD_MM
from uncertainty_core.inputs.volumes.volume import Volume

WIDEST_GAP_MM = 15  # beyond that, as in a localiser, slices tell nothing of a volume


@dataclass(frozen=True)
class Unit:
    """``per_voxel`` is for a voxel of ``volume.slices``. ``note`` says why it is not ml."""

    name: Literal["ml", "cm²", "voxels", "pixels"]
    per_voxel: float
    note: str = ""

    def spelt(self, size: float) -> str:
        if self.name in ("voxels", "pixels"):
            return f"{size:,.0f} {self.name}"
        if 0 < size < 0.05:
            return f"under 0.1 {self.name}"
        return f"{size:,.{int(size < 9.95)}f} {self.name}"


def unit_of(volume: Volume) -> Unit:
    stored = float(np.prod(volume.values.shape[1:3]) / np.prod(volume.size))
    plain: Literal["voxels", "pixels"] = "voxels" if len(volume) > 1 else "pixels"
    if volume.geometry is None:
        return Unit(plain, stored, f"The scan gives no spacing, so sizes are in {plain}.")
    if volume.spacing == (1, 1, 1) and len(volume) < LEAST_HEAD_MM:
        note = (
            f"The header gives 1 mm voxels, which would make the scan {len(volume)} mm tall. "
            f"Converters write that when they do not know, so sizes are in {plain}."
        )
        return Unit(plain, stored, note)
    if len(volume) == 1:
        return Unit("cm²", stored * volume.spacing[1] * volume.spacing[2] / 100)
    if (gap := volume.spacing[0]) > WIDEST_GAP_MM:
        return Unit(plain, stored, f"The slices are {gap:.0f} mm apart, so sizes are in {plain}.")
    return Unit("ml", stored * float(abs(np.linalg.det(volume.geometry.affine[:3, :3]))) / 1000)
