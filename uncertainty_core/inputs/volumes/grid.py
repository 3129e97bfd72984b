"""Turn a scanner's grid into axial slices, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

SCANNER_SPACE = 1
OBLIQUE_DEGREES = 10

_SUPERIOR = 2


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    """Where a file's voxels are.

    Attributes:
        affine: From the file's own voxel indices to millimetres right, anterior and superior.
        space: NIfTI's code for what those millimetres refer to, such as 4 for MNI space.
            With 0 the file gives no orientation, and the affine only holds the voxel size.
        qform: Where a NIfTI file's qform puts the same voxels, if ``affine`` is its sform and it
            has both. A registration may change only one, and programs differ in which they follow.
    """

    affine: NDArray[np.float64]
    shape: tuple[int, int, int]
    space: int
    qform: "VoxelGrid | None" = None

    @classmethod
    def of(cls, affine: NDArray[Any], shape: tuple[int, int, int], space: int) -> Self | None:
        """``None`` for an affine that is singular or not finite."""
        if not np.isfinite(affine).all() or not np.linalg.cond(affine[:3, :3]) < 1e4:
            return None
        return cls(affine.astype(np.float64), shape, space)

    @property
    def forms(self) -> tuple["VoxelGrid", ...]:
        """This grid, and its qform if that lies elsewhere."""
        differs = self.qform and not np.allclose(self.qform.affine, self.affine, atol=1e-3)
        return (self, self.qform) if self.qform and differs else (self,)

    @property
    def is_axial(self) -> bool:
        """False if the orientation is unknown, or for a lone sagittal or coronal slice."""
        return bool(self.space and self._orientation[self._axes[0], 0] == _SUPERIOR)

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Millimetres between the slices, their rows and their columns."""
        slices, rows, columns = np.linalg.norm(self.affine[:3, self._axes], axis=0).tolist()
        return round(slices, 5), round(rows, 5), round(columns, 5)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.space:
            return ("The file gives no orientation, so left and right are unknown.",)
        if not self.is_axial:
            return ("This is one slice, and it is not axial.",)
        directions = self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0)
        tilt = np.degrees(np.arccos(np.abs(directions).max(0).min().clip(max=1)))
        note = f"The scan is {tilt:.0f}° oblique, and was not straightened."
        return (note,) if tilt > OBLIQUE_DEGREES else ()

    def to_axial(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """Slices from inferior, rows from anterior, columns from the patient's right."""
        return np.moveaxis(np.flip(voxels, self._flipped), self._axes, (0, 1, 2))

    def to_source(self, slices: NDArray[Any]) -> NDArray[Any]:
        """The inverse of ``to_axial``."""
        return np.flip(np.moveaxis(slices, (0, 1, 2), self._axes), self._flipped)

    @cached_property
    def _orientation(self) -> NDArray[Any]:
        from nibabel.orientations import io_orientation

        return io_orientation(self.affine)  # per file axis: the nearest of R, A and S, and its sign

    @property
    def _axes(self) -> list[int]:
        """The file's axes for slices, rows and columns: those along S, A and R if it has depth."""
        axes = np.argsort(self._orientation[:, 0])[::-1].tolist()
        return sorted(axes, key=lambda axis: self.shape[axis] > 1)

    @property
    def _flipped(self) -> tuple[int, ...]:
        """All axes run backwards, but for the one from slice to slice."""
        wanted = np.where(np.arange(3) == self._axes[0], 1, -1)
        return tuple(np.flatnonzero(self._orientation[:, 1] != wanted).tolist())
