"""Find the volumes in a heap of files. This runs in a worker: see ``inputs.isolation``."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.file import File, reading
from uncertainty_core.inputs.folders import Within, natural_order, unpacked
from uncertainty_core.inputs.image import Samples, to_bytes
from uncertainty_core.inputs.pictures.pages import open_pages
from uncertainty_core.inputs.pictures.tiff import StackPages
from uncertainty_core.inputs.volumes.volume import (
    Volume,
    frame_note,
    percentile_window,
    sanitise,
    shortfall_note,
)

Group = list[tuple[File, int]]
"""Files, and a page of each."""


def _picture_layouts(group: Group) -> list[StackPages]:
    """The stacks in ``group``, as indices of it. Only a TIFF can hold more than a plain one."""
    plain = [StackPages([list(range(len(group)))])]
    if group[0][0] is not group[-1][0]:
        return plain
    try:
        with open_pages(group[0][0]) as pages:
            return pages.tiff.layouts() if pages.tiff else plain
    except InputError:  # reading it says why, and the volumes beside it stay on offer
        return plain


def read_pictures(group: Group, layout: StackPages, name: str, frame: int) -> Volume:
    """Slices in the order of their names or pages. Eight-bit ones have been windowed already."""
    chosen: dict[File, list[int]] = defaultdict(list)
    for file, page in (group[index] for index in layout.frames[frame]):
        chosen[file].append(page)
    count, notes = len(layout.frames[frame]), list(layout.notes)
    planes, negatives = list[Samples](), list[int]()
    for file, numbers in chosen.items():
        with open_pages(file) as pages:
            if not layout.title:  # of several stacks, only the first has the file's size
                limits.check_volume(name, count, *pages.size)
            if pages.tiff and not layout.frame_titles:  # one file of many, or one to refuse
                notes += pages.tiff.layouts()[0].notes
            if pages.tiff and not layout.title and pages.tiff.declared > len(group):
                notes.append(shortfall_note(pages.tiff.declared, len(group)))
            for page in numbers:
                if page in pages.negatives:
                    negatives.append(len(planes))
                planes.append(pages.read(page))
                limits.check_volume(name, count, *planes[-1].shape)
    if len({plane.shape[:2] for plane in planes}) > 1:
        raise InputError(f"The pictures of {name} differ in size. Give them one at a time.")
    brightest = max((planes[index].max() for index in negatives), default=0)
    for index in negatives:
        planes[index] = brightest - planes[index]
    notes += _remove_alpha(planes, name)
    if any(plane.ndim == 3 for plane in planes):
        planes = [np.broadcast_to(np.atleast_3d(plane), (*plane.shape[:2], 3)) for plane in planes]
    eight_bit = [plane.dtype == np.uint8 for plane in planes]
    if any(eight_bit) and not all(eight_bit):
        raise InputError(
            f"Some pictures of {name} have 8 bits and others more, so they have no one scale of "
            "brightness. Take out those that do not belong, or export all alike."
        )
    if len(layout.frames) > 1:
        notes.insert(0, frame_note(frame, len(layout.frames), layout.frame_titles[frame]))
    if len(planes) > 1:
        notes.append(
            "Pictures have no positions, so they are in the order of their names or pages."
        )
    values, filled = sanitise(np.stack(planes))
    scale = (0, 255) if all(eight_bit) else percentile_window(values)
    return Volume(
        values, scale, tags={"Format": "pictures"}, notes=(*filled, *dict.fromkeys(notes))
    )


def _remove_alpha(planes: list[Samples], name: str) -> list[str]:
    """In place, and as one tall picture, or each slice would get its own scale and ground."""
    alike = defaultdict(list)
    for index, plane in enumerate(planes):
        if plane.ndim == 2 or plane.shape[2] == 3:
            continue
        if plane.dtype == np.uint8 and plane[..., -1].min() == 255:
            planes[index] = plane[..., 0] if plane.shape[2] == 2 else plane[..., :3]
        else:
            alike[plane.shape, plane.dtype].append(index)
    notes: list[str] = []
    for indices in alike.values():
        tall = from_samples(np.concatenate([planes[index] for index in indices]), name)
        for index, plane in zip(indices, np.split(tall.pixels, len(indices)), strict=True):
            planes[index] = to_bytes(plane)
        notes += tall.notes
    return notes


@dataclass(frozen=True)
class Stack:
    """A volume on offer. Its ``title`` may hold a file's name, so it is for the screen only.

    Attributes:
        files: The names of those that it is made of.
        patient: Numbers the patients whom the DICOM headers among these files tell apart.
        beside_scans: Pictures in one folder or zip with a scan, which may be a viewer's previews.
    """

    title: str
    slices: int
    frames: int = 1
    uid: str | None = None
    frame_titles: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    patient: int | None = None
    beside_scans: bool = False

    def __str__(self) -> str:
        return f"{self.title}, {self.extent}"

    @property
    def extent(self) -> str:
        frames = f" in {self.frames} frames" if self.frames > 1 else ""
        if frames and any(self.frame_titles):
            named = (f"{title} ({frame})" for frame, title in enumerate(self.frame_titles))
            frames += f": {some(named)}"
        return f"{counted(self.slices, 'slice')}{frames}"


@dataclass(frozen=True)
class Contents:
    """The volumes among some files, and for each file that is in none, why.

    Attributes:
        hidden: The names of hidden and system files.
        spare: The names of DICOM images that no volume needed, such as second copies.
    """

    stacks: tuple[Stack, ...]
    skipped: tuple[str, ...]
    hidden: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()


_Offers = list[tuple[Stack, Callable[[int], Volume]]]


def list_stacks(files: Sequence[File], within: Within = None) -> Contents:
    """Read only the headers."""
    found, *others = _find(files, within)
    return Contents(tuple(stack for stack, _ in found), *map(tuple, others))


def load_stack(files: Sequence[File], index: int, frame: int, within: Within = None) -> Volume:
    """One frame of the stack that ``list_stacks`` has at ``index``."""
    return _find(files, within)[0][index][1](frame)


def _find(files: Sequence[File], within: Within) -> tuple[_Offers, list[str], list[str], list[str]]:
    from uncertainty_core.inputs.dicom import series
    from uncertainty_core.inputs.dicom.metadata import series_title
    from uncertainty_core.inputs.dicom.planes import Plane, read_planes
    from uncertainty_core.inputs.volumes import nifti

    found, planes = _Offers(), list[Plane]()
    loose: dict[object, list[tuple[File, int]]] = defaultdict(list)
    inside = unpacked(files, within)
    for file in inside.files:
        try:
            with reading(file.name):
                if file.kind == "dicom":
                    planes += read_planes(file)
                elif file.kind == "nifti":
                    shape, frames = nifti.shape_of(file)
                    stack = Stack(file.name, shape[2], frames, files=(file.name,))
                    found.append((stack, partial(nifti.read_nifti, file)))
                elif file.kind == "zip":
                    raise InputError(f"{file.name} is a zip inside another. Give it by itself.")
                else:
                    with open_pages(file) as pages:
                        alike = PurePosixPath(file.name).parent, pages.size
                        key = file if pages.count > 1 else alike
                        loose[key] += [(file, page) for page in range(pages.count)]
        except InputError as error:
            inside.skipped.append(str(error))

    spare, patients = dict.fromkeys(plane.file for plane in planes), dict[str, int]()
    for each in series.sort_into_series(planes):
        header, title = each.header, series_title(each.header)
        title += f", {each.middle.size[1]} x {each.middle.size[0]}"
        uid = str(header.get("SeriesInstanceUID", ""))
        own = {plane.file for frame in each.frames for plane in frame}
        spare = {file: None for file in spare if file not in own}
        who = f"{header.get('PatientID')} {header.get('PatientName')}"
        patient = patients.setdefault(who, len(patients) + 1)
        names = tuple(sorted((file.name for file in own), key=natural_order))
        size = len(each.frames[0]), len(each.frames)
        stack = Stack(title, *size, uid, each.frame_titles, names, patient)
        found.append((stack, partial(series.read_series, each, name=title)))
    beside_scans = bool(found) and len(files) == 1
    for group in loose.values():
        first, last = group[0][0], group[-1][0]
        title = first.name if first is last else f"{first.name} to {last.name}"
        names = tuple(file.name for file, page in group if page == 0)
        stack = Stack(title, len(group), files=names, beside_scans=beside_scans)
        found += _picture_stacks(stack, group)
    return found, inside.skipped, inside.hidden, [file.name for file in spare]


def _picture_stacks(whole: Stack, group: Group) -> _Offers:
    """``whole``, or the stacks and frames that a TIFF's header divides it into."""
    found = _Offers()
    for layout in _picture_layouts(group):
        stack = replace(
            whole,
            title=f"{whole.title}, {layout.title}" if layout.title else whole.title,
            slices=len(layout.frames[0]),
            frames=len(layout.frames),
            frame_titles=layout.frame_titles,
        )
        found.append((stack, partial(read_pictures, group, layout, stack.title)))
    return found
