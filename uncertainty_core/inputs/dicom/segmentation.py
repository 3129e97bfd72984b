"""Read a DICOM Segmentation as one outline. This runs in a worker."""

from collections.abc import Sequence

import numpy as np
from pydicom.pixels import pixel_array

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.dicom.header import DicomHeader, numbers, read_whole, text
from uncertainty_core.inputs.dicom.planes import Plane, read_planes
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask
from uncertainty_core.inputs.outlines.masks import above_half
from uncertainty_core.inputs.volumes.grid import SCANNER_SPACE, VoxelGrid
from uncertainty_core.inputs.volumes.volume import SourceSeries

OUTLINE = "Outline"
"""The label of the segment that stands for all, as in Doubtmap's own export."""

_SAME_PLACE_MM = 0.05
_TO_RAS = np.diag([-1.0, -1, 1, 1])


def read_segmentation(
    file: File, scan: VoxelGrid, origin: SourceSeries | None
) -> tuple[Mask, VoxelGrid, list[str]]:
    """The outline in its own voxel order, where that lies, and notes."""
    dataset, planes = read_whole(file), read_planes(file)
    notes = _check_references(dataset, origin, file.name)
    frames, chosen = _frames(dataset, file.name)
    if origin and (indices := _source_planes(planes, scan, origin)):
        geometry = scan  # whose affine would misplace planes that are unevenly spaced
    else:
        geometry, indices = _own_grid(dataset, planes, file.name)
    mask = np.zeros(geometry.shape[::-1], bool)
    for index, frame in zip(indices, frames, strict=True):
        mask[index] |= frame
    return mask.T, geometry, notes + chosen


def _check_references(dataset: DicomHeader, origin: SourceSeries | None, name: str) -> list[str]:
    own = origin.identifiers if origin else {}
    series = dataset.get("ReferencedSeriesSequence") or []
    checked = False
    for what, keyword, items in (
        ("series", "SeriesInstanceUID", series),
        ("frame of reference", "FrameOfReferenceUID", [dataset]),
    ):
        theirs = {text(item, keyword) for item in items} - {""}
        # What holds no digit is an anonymiser's blank, such as "***".
        if theirs and any(map(str.isdigit, own.get(keyword, ""))):
            if own[keyword] not in theirs:
                raise InputError(
                    f"{name} is a segmentation of another {what}. Open the series that it was "
                    "drawn on, or give the outline of this one."
                )
            checked = True
    return [] if checked else ["No UID confirms that the segmentation was drawn on this scan."]


def _frames(dataset: DicomHeader, name: str) -> tuple[Mask, list[str]]:
    """Each frame's share of the outline, and notes."""
    labels = {each.SegmentNumber: text(each, "SegmentLabel") for each in dataset.SegmentSequence}
    stored = pixel_array(dataset).reshape(-1, dataset.Rows, dataset.Columns)
    kind, notes = dataset.SegmentationType, []
    if kind == "LABELMAP":
        labels.pop(dataset.get("PixelPaddingValue") or 0, None)  # the background
    wanted = [number for number, label in labels.items() if label == OUTLINE] or list(labels)
    if len(wanted) < len(labels):
        notes.append(f'Of the {len(labels)} segments, the one called "{OUTLINE}" was taken.')
    elif len(labels) > 1:
        notes.append(f"The {len(labels)} segments were joined into one outline.")
    if kind == "LABELMAP":
        return np.isin(stored, wanted), notes
    for index, frame in enumerate(stored):
        number = numbers(dataset, "ReferencedSegmentNumber", "SegmentIdentificationSequence", index)
        if number and number[0] not in wanted:
            frame[:] = 0
    if kind != "FRACTIONAL" or stored.max() <= 1:  # some writers store a binary mask as it is
        return stored > 0, notes
    frames, said = above_half(stored / np.float32(dataset.MaximumFractionalValue), name)
    return frames, notes + said


def _source_planes(planes: Sequence[Plane], scan: VoxelGrid, origin: SourceSeries) -> list[int]:
    """For each frame, the plane of the series whose pixels it shares; none unless all do."""
    positions, indices = np.array([image.position for image in origin.images]), []
    for plane in planes:
        if plane.directions is None or plane.spacing is None or plane.size != scan.shape[1::-1]:
            return []
        distances = np.linalg.norm(positions - plane.position, axis=1)
        grid = (*plane.directions[:2].ravel(), *plane.spacing)
        alike = np.allclose(grid, (*origin.orientation, *origin.pixel_spacing), atol=1e-3)
        if distances.min() > _SAME_PLACE_MM or not alike:
            return []
        indices.append(int(distances.argmin()))
    return indices


def _own_grid(
    dataset: DicomHeader, planes: Sequence[Plane], name: str
) -> tuple[VoxelGrid, list[int]]:
    """The grid that the frames lie on, with the empty planes between them, and each one's index."""
    from highdicom.seg import Segmentation

    placed = all(plane.position is not None for plane in planes)
    grid = Segmentation.from_dataset(dataset, copy=False).get_volume_geometry() if placed else None
    if grid is None:
        raise InputError(
            f"The planes of {name} are neither the scan's nor evenly spaced, so they cannot be "
            "matched. Export the segmentation on the scan's own grid."
        )
    limits.check_volume(name, *grid.spatial_shape)
    places = grid.map_reference_to_indices(np.array([plane.position for plane in planes]))
    affine = _TO_RAS @ grid.affine[:, [2, 1, 0, 3]]
    geometry = VoxelGrid(affine, grid.spatial_shape[::-1], SCANNER_SPACE)
    return geometry, np.rint(places[:, 0]).astype(int).tolist()
