"""A person's own outline of a scan: a label volume, pictures, or a DICOM Segmentation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs.file import File, name_of_files
from uncertainty_core.inputs.folders import unpacked
from uncertainty_core.inputs.image import Mask, Samples
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.outlines.grids import to_scan_grid
from uncertainty_core.inputs.outlines.masks import (
    Colour,
    check_background,
    decode_masks,
    is_lossy,
    outline_in,
    outline_in_pictures,
)
from uncertainty_core.inputs.volumes import stacks
from uncertainty_core.inputs.volumes.volume import Volume

_FORMATS = "a NIfTI label volume, a DICOM Segmentation, or a picture for each slice"


def read_outline(files: Sequence[File], volume: Volume) -> tuple[Mask, tuple[str, ...]]:
    """The outline in ``files`` as ``(len(volume), *volume.size)``, and what was assumed.

    An empty outline is valid: it says that there is no lesion.

    Raises:
        InputError: The files hold no outline or several, or one that is not of this scan.
    """
    name = name_of_files(files)
    scan = replace(volume, values=np.empty((*volume.shape, 0)))  # the worker needs no voxels
    mask, notes = isolated(name, _read, files, scan, name)
    check_background(mask, name)
    return resize_outline(mask, volume.size), tuple(notes)


def read_picture_outline(
    file: File, usual_background: Callable[[], Colour | None] = lambda: None
) -> tuple[Mask, list[str]]:
    """The outline in a picture's own mask, as ``(H, W)``, and what was assumed."""
    pictures = picture_masks(file)
    masks, notes = outline_in_pictures(pictures, file.name, is_lossy(file), usual_background)
    if len(masks) > 1:
        raise InputError(f"{file.name} has {len(masks)} pages. Give a picture a mask of one.")
    check_background(masks, file.name)
    return masks[0], notes


def picture_masks(file: File) -> Samples:
    """The samples of a file on the user's own disk."""
    if file.kind == "common picture":
        return decode_masks([file], file.name)
    return isolated(file.name, decode_masks, [file], file.name)


def is_picture(file: File) -> bool:
    return not file.is_folder and file.kind in ("common picture", "picture")


def resize_outline(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """``(N, H, W)`` at ``size``, by the pixels' centres, so that enlarging can be undone."""
    for axis, side in enumerate(size, 1):
        if side != mask.shape[axis]:
            mask = mask.take(((np.arange(side) + 0.5) * mask.shape[axis] / side).astype(int), axis)
    return mask


def _read(files: Sequence[File], scan: Volume, name: str) -> tuple[Mask, list[str]]:
    from uncertainty_core.inputs.dicom.header import modality_of  # only a worker loads pydicom

    inside = unpacked(files)
    members = inside.files
    modalities = {file: modality_of(file) for file in members}
    segmentations = [file for file in members if modalities[file] == "SEG"]
    if len(segmentations) > 1:
        raise _several(name, [file.name for file in segmentations])
    if segmentations:
        mask, notes = _from_segmentation(segmentations[0], scan)
        used = 1
    elif structures := [file for file in members if modalities[file] == "RTSTRUCT"]:
        raise InputError(
            f"{structures[0].name} is an RT structure set, which holds contours and no mask. "
            "Convert it to a DICOM Segmentation or a NIfTI label volume, as 3D Slicer can."
        )
    else:
        stack = _only_stack(stacks.list_stacks(files), name)
        own = [file for file in members if file.name in stack.files]
        if is_picture(own[0]):
            mask, notes = outline_in_pictures(decode_masks(own, name), name, is_lossy(own[0]))
            notes += _check_slices(mask, scan, name)
        else:
            mask, notes = _from_volume(stacks.load_stack(files, 0, 0), scan, name)
        used = len(stack.files)
    if others := len(members) + len(inside.skipped) - used:
        notes.append(f"Passed over: {counted(others, 'other file')} beside the outline.")
    return mask, notes


def _only_stack(contents: stacks.Contents, name: str) -> stacks.Stack:
    found = contents.stacks
    if not found:
        cause = contents.skipped[0] if contents.skipped else f"{name} is empty."
        raise InputError(f"No outline was found. {cause} An outline is {_FORMATS}.")
    if len(found) > 1:
        raise _several(name, [stack.title for stack in found])
    if found[0].frames > 1:
        raise InputError(
            f"{name} holds {found[0].frames} frames. Save the outline as one 3-D label volume."
        )
    return found[0]


def _several(name: str, titles: Sequence[str]) -> InputError:
    return InputError(
        f"{name} holds {len(titles)} volumes ({some(titles, 3)}). Give the one outline by itself."
    )


def _from_segmentation(file: File, scan: Volume) -> tuple[Mask, list[str]]:
    from uncertainty_core.inputs.dicom.segmentation import read_segmentation

    if not (scan.geometry and scan.geometry.space):
        raise InputError(
            f"{file.name} is placed in the patient and the scan is not, so the two cannot be "
            "matched. Open the DICOM series that it was drawn on."
        )
    voxels, geometry, notes = read_segmentation(file, scan.geometry, scan._origin)
    mask, assumed = to_scan_grid(voxels, geometry, scan.geometry, scan.shape, file.name)
    return mask, notes + assumed


def _from_volume(drawn: Volume, scan: Volume, name: str) -> tuple[Mask, list[str]]:
    values, own = drawn.values, drawn.geometry
    if values.ndim == 4:
        mask, notes = outline_in_pictures(values.round().astype(np.uint8), name)
    else:
        mask, notes = outline_in(values, name, int(np.prod(scan.shape)))
    notes += [note for note in drawn.notes if not (own and note in own.notes)]
    if not own:
        return mask, notes + _check_slices(mask, scan, name)
    mask, assumed = to_scan_grid(own.to_source(mask), own, scan.geometry, scan.shape, name)
    return mask, notes + assumed


def _check_slices(mask: Mask, scan: Volume, name: str) -> list[str]:
    """Slices with no place of their own must match the scan's one for one."""
    count, height, width = scan.shape
    if mask.shape not in (scan.shape, (count, *scan.size)):
        raise InputError(
            f"{name} holds {counted(len(mask), 'picture')} of {mask.shape[2]} x {mask.shape[1]}, "
            f"and the scan has {counted(count, 'slice')} of {width} x {height}. Give one picture "
            "of that size for each slice, the empty ones too, or a NIfTI label volume."
        )
    note = (
        "The pictures were laid on the slices as Doubtmap shows them, from the lowest up. "
        "Check that the outline lies where it should."
    )
    return [note] if scan.geometry else []
