"""Resample an outline from its own voxel grid to the scan's."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Mask
from uncertainty_core.inputs.volumes.grid import VoxelGrid

_TEMPLATE_SPACES = (3, 4, 5)
_CHECK = "Check that it lies where it should."
_BY_QFORM = f"The outline's qform is the scan's grid and its sform is not. {_CHECK}"


def to_scan_grid(
    voxels: Mask, own: VoxelGrid, scan: VoxelGrid | None, shape: tuple[int, ...], name: str
) -> tuple[Mask, list[str]]:
    """``voxels``, in their file's order, as slices of ``shape``; and notes."""
    if scan and scan.space and own.space:
        for mine, theirs in product(own.forms, scan.forms):
            if is_same_grid(mine, theirs):
                notes = [] if mine is own else [_BY_QFORM]
                return _resampled(voxels, _in_scan_space(mine, theirs, scan), scan), notes
        fits = own.to_axial(voxels).shape == shape
        # Without its origin, an outline may still overlap the scan, in the wrong place.
        if own.affine[:3, 3].any() or not (fits or own.shape == scan.shape):
            own = _in_scan_space(own, _shared_form(own, scan, name), scan)
            return _from_another_grid(voxels, own, scan, name)
        cause = "The outline's header has lost its origin"
        if fits and (_has_directions(own) or own.shape != scan.shape):
            return own.to_axial(voxels), [f"{cause}, so it was laid edge to edge. {_CHECK}"]
    else:
        cause = f"The {'scan' if own.space else 'outline'} has no place in the patient"
    note = f"{cause}, so the two were matched by voxel order. {_CHECK}"
    if scan and own.shape == scan.shape:
        return scan.to_axial(voxels), [note]
    if not scan and own.shape == shape[::-1]:
        return voxels.T, [note]
    wanted = scan.shape if scan else shape[::-1]
    raise InputError(
        f"{name} has {sides(own.shape)} voxels and the scan {sides(wanted)}. "
        f"{cause}, so the two cannot be matched. Save the outline on the scan's own grid."
    )


def _shared_form(own: VoxelGrid, scan: VoxelGrid, name: str) -> VoxelGrid:
    """Which of the scan's forms is in the space of an outline that is on the grid of neither."""
    if len(scan.forms) == 1 or len(own.forms) == 2:
        return scan
    forms = [form for form in scan.forms if _is_cut_from(own, form)] or list(scan.forms)
    forms = [form for form in forms if form.space == own.space] or forms
    if len(forms) > 1:
        raise InputError(
            f"The scan's qform and sform differ, and {name} is on the grid of neither and does not "
            "say which it follows. Save the outline on the scan's own grid."
        )
    return forms[0]


def _in_scan_space(own: VoxelGrid, form: VoxelGrid, scan: VoxelGrid) -> VoxelGrid:
    """``own``, from the space of one of the scan's forms to that of ``scan.affine``."""
    if form is scan:
        return own
    return VoxelGrid(scan.affine @ np.linalg.solve(form.affine, own.affine), own.shape, scan.space)


def _from_another_grid(
    voxels: Mask, own: VoxelGrid, scan: VoxelGrid, name: str
) -> tuple[Mask, list[str]]:
    notes = ["The outline is on another grid than the scan, and was resampled to it."]
    if own.space != scan.space and own.space in _TEMPLATE_SPACES and not _is_cut_from(own, scan):
        raise InputError(
            f"{name} is in a template's space, such as MNI, and the scan is not in that space. "
            "Transform the outline back to the scan, or give the scan that it was drawn on."
        )
    if own.space != scan.space and {own.space, scan.space} & {*_TEMPLATE_SPACES}:
        notes.append(f"The outline and the scan name different spaces. {_CHECK}")
    mask, marked = _resampled(voxels, own, scan), np.argwhere(voxels)
    if not len(marked):
        return mask, notes
    places = _indices_in(scan, own, marked)
    outside = ((places < -0.5) | (places > np.subtract(scan.shape, 0.5))).any(1).mean()
    if not mask.any():
        where = "outside the scan" if outside > 0.5 else "between the scan's voxels"
        raise InputError(
            f"The outline in {name} lies {where}. Check that it was drawn on this scan, and save "
            "it on the scan's own grid."
        )
    if outside:
        notes.append(f"{max(outside, 0.01):.0%} of the outline is outside the scan, and left out.")
    return mask, notes


def _resampled(voxels: Mask, own: VoxelGrid, scan: VoxelGrid) -> Mask:
    from scipy.ndimage import affine_transform

    matrix = np.linalg.solve(own.affine, scan.affine)
    nearest = affine_transform(voxels, matrix, 0, scan.shape, order=0, mode="grid-constant")
    return scan.to_axial(nearest)


def is_same_grid(own: VoxelGrid, scan: VoxelGrid) -> bool:
    """Whether the two have the same corners and as many voxels, in whichever order of axes."""
    corners = np.array(list(product(*((0, side - 1) for side in scan.shape))))
    places = _indices_in(own, scan, corners)
    misses = np.minimum(np.abs(places), np.abs(places - np.subtract(own.shape, 1)))
    return sorted(own.shape) == sorted(scan.shape) and bool(misses.max() < 0.1)


def _is_cut_from(own: VoxelGrid, scan: VoxelGrid) -> bool:
    """Whether each voxel is centred on one of the scan's, as after cropping or padding."""
    matrix = np.linalg.solve(scan.affine, own.affine)
    return np.allclose(matrix, matrix.round(), atol=0.01)


def _indices_in(
    target: VoxelGrid, source: VoxelGrid, indices: NDArray[np.intp]
) -> NDArray[np.float64]:
    matrix = np.linalg.solve(target.affine, source.affine)
    return indices @ matrix[:3, :3].T + matrix[:3, 3]


def _has_directions(geometry: VoxelGrid) -> bool:
    """Not if they are those that nibabel and ITK write for a bare array."""
    signs = np.sign(geometry.affine[:3, :3])
    return not any(np.array_equal(signs, np.diag([way, way, 1])) for way in (1, -1))


def sides(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
