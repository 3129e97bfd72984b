"""Find the volumes among some files, and stack pictures into one. This runs in a worker."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
from uncertainty_core.inputs.volumes import volume
from uncertainty_core.inputs.volumes.names import names_a_mask, series_keys
from uncertainty_core.inputs.volumes.volume import Volume

MOST_LABELS = 8

_Group = list[tuple[File, int]]
"""Files, and a page of each."""


@dataclass(frozen=True)
class Stack:
    """A volume to choose. Its ``title`` may hold a file's name, so it is for the screen only.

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

    @property
    def is_named_mask(self) -> bool:
        return self.uid is None and bool(self.files) and names_a_mask(self.files[0])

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


_Offer = tuple[Stack, Callable[[int], Volume]]
"""A stack, and the function that reads a frame of it."""


def list_stacks(files: Sequence[File], within: Within = None) -> Contents:
    """Read only the headers."""
    return _find(files, within)[0]


def load_stack(files: Sequence[File], index: int, frame: int, within: Within = None) -> Volume:
    """One frame of the stack that ``list_stacks`` has at ``index``."""
    _, read = _find(files, within)[1][index]
    return read(frame)


def is_mask(stack: Stack, read: Volume) -> bool:
    """By its name, or by a few labels on little of an empty ground."""
    counts = np.unique(volume.sample_of(read.values), return_counts=True)[1]
    if stack.is_named_mask:
        return len(counts) <= 256 and bool(counts.max() > counts.sum() / 2)
    is_sparse = 1 < len(counts) <= MOST_LABELS and counts[0] > 0.9 * counts.sum()
    return bool(is_sparse and read.tags.get("Format") == "NIfTI")


def files_of(stack: Stack, files: Sequence[File]) -> list[File]:
    """Its own among ``files``, taken out of any zip."""
    return [file.detached() for file in unpacked(files).files if file.name in stack.files]


def _find(files: Sequence[File], within: Within) -> tuple[Contents, list[_Offer]]:
    from uncertainty_core.inputs.dicom.metadata import series_title
    from uncertainty_core.inputs.dicom.planes import Plane, read_planes
    from uncertainty_core.inputs.dicom.series import read_series, sort_into_series
    from uncertainty_core.inputs.volumes import nifti

    found, planes = list[_Offer](), list[Plane]()
    pictures: dict[object, _Group] = defaultdict(list)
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
                        key: object = file if pages.count > 1 else alike
                        pictures[key] += [(file, page) for page in range(pages.count)]
        except InputError as error:
            inside.skipped.append(str(error))

    used, patients = set[File](), dict[str, int]()
    for series in sort_into_series(planes):
        header, (height, width) = series.middle.header, series.middle.size
        title = f"{series_title(header)}, {width} x {height}"
        uid = str(header.get("SeriesInstanceUID", ""))
        own = {plane.file for frame in series.frames for plane in frame.planes}
        used |= own
        who = f"{header.get('PatientID')} {header.get('PatientName')}"
        patient = patients.setdefault(who, len(patients) + 1)
        names = tuple(sorted((file.name for file in own), key=natural_order))
        titles = tuple(", ".join(frame.titles) for frame in series.frames)
        stack = Stack(title, len(series.frames[0].planes), len(titles), uid, titles, names, patient)
        found.append((stack, partial(read_series, series, name=title)))
    spare = tuple(file.name for file in dict.fromkeys(x.file for x in planes) if file not in used)
    beside_scans = bool(found) and len(files) == 1
    for group in pictures.values():
        named: dict[object, _Group] = defaultdict(list)
        for key, page in zip(series_keys([file.name for file, _ in group]), group, strict=True):
            named[key].append(page)
        for each in named.values():
            found += _picture_stacks(each, beside_scans)
    stacks = tuple(stack for stack, _ in found)
    return Contents(stacks, tuple(inside.skipped), tuple(inside.hidden), spare), found


def _picture_stacks(group: _Group, beside_scans: bool) -> Iterator[_Offer]:
    """One stack, unless a TIFF's header divides its pages into stacks and frames."""
    first, last = group[0][0], group[-1][0]
    layouts = [StackPages([list(range(len(group)))])]
    if first is last:
        # Reading a damaged file gives the error again, and the other volumes stay on offer.
        with suppress(InputError), open_pages(first) as pages:
            layouts = pages.tiff.layouts() if pages.tiff else layouts
    source = first.name if first is last else f"{first.name} to {last.name}"
    names = tuple(file.name for file, page in group if page == 0)
    for layout in layouts:
        title = f"{source}, {layout.title}" if layout.title else source
        size = len(layout.frames[0]), len(layout.frames)
        stack = Stack(title, *size, None, layout.frame_titles, names, beside_scans=beside_scans)
        yield stack, partial(_read_pictures, group, layout, title)


def _read_pictures(group: _Group, layout: StackPages, name: str, frame: int) -> Volume:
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
                notes.append(volume.shortfall_note(pages.tiff.declared, len(group)))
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
        notes.insert(0, volume.frame_note(frame, len(layout.frames), layout.frame_titles[frame]))
    if len(planes) > 1:
        notes.append(
            "Pictures have no positions, so they are in the order of their names or pages."
        )
    values, filled = volume.sanitise(np.stack(planes))
    scale = (0, 255) if all(eight_bit) else volume.percentile_window(values)
    return Volume(
        values, scale, tags={"Format": "pictures"}, notes=(*filled, *dict.fromkeys(notes))
    )


def _remove_alpha(planes: list[Samples], name: str) -> list[str]:
    """In place, and as one tall picture, or each slice would get its own scale and background."""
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
