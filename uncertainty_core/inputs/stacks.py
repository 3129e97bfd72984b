"""Find the volumes in a heap of files. This runs in a worker: see ``inputs.isolation``."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits, pictures
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.inputs.source import File, reading, unpacked
from uncertainty_core.inputs.trees import Within
from uncertainty_core.inputs.volume import Volume, own_scale, tidy


@dataclass(frozen=True)
class Stack:
    """A volume on offer. Its ``title`` may hold a file's name, so it is for the screen only."""

    title: str
    slices: int
    frames: int = 1
    uid: str | None = None

    def __str__(self) -> str:
        frames = f" in {self.frames} frames" if self.frames > 1 else ""
        return f"{self.title}, {self.slices:,} slice{'s' * (self.slices != 1)}{frames}"


@dataclass(frozen=True)
class Contents:
    """The volumes among some files, and for each file that is in none, why."""

    stacks: tuple[Stack, ...]
    skipped: tuple[str, ...]


_Found = list[tuple[Stack, Callable[[int], Volume]]]


def list_stacks(files: Sequence[File], within: Within = None) -> Contents:
    """Read only the headers."""
    found, skipped = _find(files, within)
    return Contents(tuple(stack for stack, _ in found), tuple(skipped))


def load_stack(files: Sequence[File], index: int, frame: int, within: Within = None) -> Volume:
    """One frame of the stack that ``list_stacks`` has at ``index``."""
    return _find(files, within)[0][index][1](frame)


def _find(files: Sequence[File], within: Within) -> tuple[_Found, list[str]]:
    from uncertainty_core.inputs import nifti
    from uncertainty_core.inputs.dicom import series, tags

    found, skipped, planes = _Found(), list[str](), list[series.Plane]()
    loose: dict[object, list[tuple[File, int]]] = defaultdict(list)
    for file in unpacked(files, within):
        try:
            with reading(file.name):
                if file.kind == "dicom":
                    planes += series.planes_of(file)
                elif file.kind == "nifti":
                    shape, frames = nifti.shape_of(file)
                    found.append(
                        (Stack(file.name, shape[2], frames), partial(nifti.read_nifti, file))
                    )
                elif file.kind == "zip":
                    raise InputError(f"{file.name} is a zip inside another. Give it by itself.")
                else:
                    with pictures.open_pages(file) as pages:
                        alike = PurePosixPath(file.name).parent, pages.size
                        key = file if pages.count > 1 else alike
                        loose[key] += [(file, page) for page in range(pages.count)]
        except InputError as error:
            skipped.append(str(error))

    for each in series.sort_into_series(planes):
        header, title = each.header, tags.series_title(each.header)
        title += f", {header.Columns} x {header.Rows}"
        uid = str(header.get("SeriesInstanceUID", ""))
        stack = Stack(title, len(each.frames[0]), len(each.frames), uid)
        found.append((stack, partial(series.read_series, each, name=title)))
    # Beside scans, pictures are a viewer's icons and previews.
    for group in () if found and len(files) == 1 else loose.values():
        first, last = group[0][0], group[-1][0]
        title = first.name if first is last else f"{first.name} to {last.name}"
        found.append((Stack(title, len(group)), partial(_picture_stack, group, title)))
    return found, skipped


def _picture_stack(group: list[tuple[File, int]], name: str, _frame: int) -> Volume:
    """Exported slices, in the order of their names. Eight-bit ones have been windowed already."""
    planes: list[pictures.Samples] = []
    for file in dict.fromkeys(file for file, _ in group):
        with pictures.open_pages(file) as pages:
            limits.check_volume(name, len(group), *pages.size)
            for page in range(pages.count):
                planes.append(_without_alpha(pages.read(page), file.name))
                limits.check_volume(name, len(group), *planes[-1].shape)
    if len({plane.shape[:2] for plane in planes}) > 1:
        raise InputError(f"The pictures of {name} differ in size. Give them one at a time.")
    if any(plane.ndim == 3 for plane in planes):
        planes = [np.broadcast_to(np.atleast_3d(plane), (*plane.shape[:2], 3)) for plane in planes]
    values, notes = tidy(np.stack(planes))
    if len(planes) > 1:
        notes += ("Pictures have no positions, so they are in the order of their names or pages.",)
    scale = (0, 255) if planes[0].dtype == np.uint8 else own_scale(values)
    return Volume(values, scale, tags={"Format": "pictures"}, notes=notes)


def _without_alpha(samples: pictures.Samples, name: str) -> pictures.Samples:
    if samples.ndim == 2 or samples.shape[2] == 3:
        return samples
    return to_bytes(from_samples(samples, name).pixels)
