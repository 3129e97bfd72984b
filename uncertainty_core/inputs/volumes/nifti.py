"""NIfTI 1 and 2, through nibabel."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.volumeutils import array_from_file
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File, damage_error
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.volume import Volume, frame_note, percentile_window, sanitise

_CIFTI = range(3000, 3100)
_MILLIMETRES = {1: 1000, 3: 0.001}  # by NIfTI's codes for metres and micrometres
_SPACES = {1: "scanner", 2: "aligned to another scan", 3: "Talairach", 4: "MNI152", 5: "a template"}


def shape_of(file: File) -> tuple[tuple[int, int, int], int]:
    """The size of one frame and the number of frames, from the header."""
    with file.open() as stream:
        return shape_in(read_header(stream, file.name))


def read_nifti(file: File, frame: int) -> Volume:
    """One frame of the file; no other is decoded."""
    with file.open() as stream:
        header = read_header(stream, file.name)
        shape, frames = shape_in(header)
        voxels = _voxels(stream, header, shape, frame, file.name)

    geometry = geometry_in(header, shape)
    values, notes = sanitise(geometry.to_axial(voxels))
    if frames > 1:
        notes += (frame_note(frame, frames),)
    colour = values.ndim == 4
    window = float(header["cal_min"]), float(header["cal_max"])
    return Volume(
        values,
        (0, 255) if colour else percentile_window(values),
        geometry.spacing,
        geometry,
        window=window if -np.inf < window[0] < window[1] < np.inf and not colour else None,
        tags={"Format": "NIfTI", "Space": _SPACES.get(geometry.space, "unknown")},
        notes=geometry.notes + notes,
    )


def nifti_image(file: File) -> Image:
    """The middle axial slice."""
    volume = read_nifti(file, 0)
    middle = (len(volume) - 1) // 2
    note = (f"Slice {middle + 1} of {len(volume)} is shown.",) if len(volume) > 1 else ()
    return replace(volume.slices[middle], notes=(*note, *volume.notes))


def middle_plane(file: File) -> Volume:
    """The middle plane in the file's own order, for which only half of a file is unzipped."""
    with file.open() as stream:
        header = read_header(stream, file.name)
        x, y, z = shape = shape_in(header)[0]
        voxels = _voxels(stream, header, (x, y, 1), z // 2, file.name)
    geometry = geometry_in(header, shape)
    slab = geometry.to_axial(voxels)
    thin = slab.shape.index(1)
    plane = slab.take(0, thin)[:: -1 if thin else 1]  # in an upright cut, the top of the head is up
    values, (down, across) = sanitise(plane[None])[0], np.delete(geometry.spacing, thin).tolist()
    return Volume(
        values, (0, 255) if values.ndim == 4 else percentile_window(values), (1, down, across)
    )


def read_header(stream: IO[bytes], name: str) -> Any:
    head = stream.read(540)
    kind = nibabel.Nifti2Header if head[4:7] == b"n+2" else nibabel.Nifti1Header
    header = kind(head[: kind.sizeof_hdr])
    if int(header["intent_code"]) in _CIFTI:
        raise InputError(f"{name} is a CIFTI matrix and holds no volume. Choose a NIfTI scan.")
    if min(header.get_data_shape(), default=0) < 1:
        raise damage_error(name, "its header declares no voxels")
    (x, y, z), frames = shape_in(header)
    dtype = header.get_data_dtype()
    limits.check_volume(name, z, y, x, 3 if dtype.names else 1)
    limits.check_bytes(name, header.get_data_offset() + x * y * z * frames * dtype.itemsize)
    return header


def shape_in(header: Any) -> tuple[tuple[int, int, int], int]:
    x, y, z, *others = (*map(int, header.get_data_shape()), 1, 1)
    return (x, y, z), math.prod(others)


def geometry_in(header: Any, shape: tuple[int, int, int]) -> VoxelGrid:
    """By the sform, or else the qform. Without either, the file is shown as if it were RAS."""
    to_mm = np.diag([*[_MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)] * 3, 1])
    forms = []
    for form in (header.get_sform, header.get_qform):
        with suppress(ValueError, HeaderDataError):  # a quaternion that is no rotation
            affine, space = form(coded=True)
            if space and (geometry := VoxelGrid.of(to_mm @ affine, shape, space)):
                forms.append(geometry)
    if forms:
        return replace(forms[0], qform=forms[1]) if forms[1:] else forms[0]
    steps = [step if 1e-3 < step < 1e3 else 1 for step in np.abs(header["pixdim"][1:4])]
    return VoxelGrid(to_mm @ np.diag([*steps, 1.0]), shape, space=0)


def _voxels(
    stream: IO[bytes], header: Any, shape: tuple[int, int, int], frame: int, name: str
) -> NDArray[Any]:
    dtype = header.get_data_dtype()
    start = max(header.get_data_offset(), header.single_vox_offset)
    offset = start + frame * math.prod(shape) * dtype.itemsize
    try:
        voxels = array_from_file(shape, dtype, stream, offset, mmap=False)
        stream.read(1)  # at the end of a gzipped file, this checks its sum
    except (OSError, EOFError) as error:
        raise damage_error(name, "its voxels are incomplete") from error
    if dtype.names:
        return np.stack([voxels[channel] for channel in "RGB"], axis=-1)
    if dtype.kind == "c":
        voxels = np.abs(voxels)
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0):
        return voxels
    scaled = np.multiply(voxels, slope, dtype=np.float32)
    scaled += intercept
    return scaled
