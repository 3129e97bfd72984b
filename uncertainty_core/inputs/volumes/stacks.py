"""Find the volumes in a heap of files. This runs in a worker: see ``inputs.isolation``."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs.file import File, reading
from uncertainty_core.inputs.folders import Within, natural_order, unpacked
from uncertainty_core.inputs.pictures.pages import open_pages
from uncertainty_core.inputs.volumes import pictures
from uncertainty_core.inputs.volumes.volume import Volume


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
    from uncertainty_core.inputs.dicom import series, tags
    from uncertainty_core.inputs.dicom.planes import Plane, planes_of
    from uncertainty_core.inputs.volumes import nifti

    found, planes = _Offers(), list[Plane]()
    loose: dict[object, list[tuple[File, int]]] = defaultdict(list)
    inside = unpacked(files, within)
    for file in inside.files:
        try:
            with reading(file.name):
                if file.kind == "dicom":
                    planes += planes_of(file)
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
        header, title = each.header, tags.series_title(each.header)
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


def _picture_stacks(whole: Stack, group: pictures.Group) -> _Offers:
    """``whole``, or the stacks and frames that a TIFF's header divides it into."""
    found = _Offers()
    for layout in pictures.layouts_of(group):
        stack = replace(
            whole,
            title=f"{whole.title}, {layout.title}" if layout.title else whole.title,
            slices=len(layout.frames[0]),
            frames=len(layout.frames),
            frame_titles=layout.frame_titles,
        )
        found.append((stack, partial(pictures.read_pictures, group, layout, stack.title)))
    return found
