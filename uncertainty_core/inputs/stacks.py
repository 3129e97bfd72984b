"""Find the volumes in a heap of files. This runs in a worker: see ``inputs.isolation``."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs import picture_stacks, pictures
from uncertainty_core.inputs.source import File, reading, unpacked
from uncertainty_core.inputs.trees import Within
from uncertainty_core.inputs.volume import Volume


@dataclass(frozen=True)
class Stack:
    """A volume on offer. Its ``title`` may hold a file's name, so it is for the screen only."""

    title: str
    slices: int
    frames: int = 1
    uid: str | None = None
    frame_titles: tuple[str, ...] = ()

    def __str__(self) -> str:
        frames = f" in {self.frames} frames" if self.frames > 1 else ""
        if frames and any(self.frame_titles):
            named = (f"{title} ({frame})" for frame, title in enumerate(self.frame_titles))
            frames += f": {some(named)}"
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
    from uncertainty_core.inputs.dicom.planes import Plane, planes_of

    found, skipped, planes = _Found(), list[str](), list[Plane]()
    loose: dict[object, list[tuple[File, int]]] = defaultdict(list)
    for file in unpacked(files, within):
        try:
            with reading(file.name):
                if file.kind == "dicom":
                    planes += planes_of(file)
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
        title += f", {each.middle.size[1]} x {each.middle.size[0]}"
        uid = str(header.get("SeriesInstanceUID", ""))
        stack = Stack(title, len(each.frames[0]), len(each.frames), uid, each.frame_titles)
        found.append((stack, partial(series.read_series, each, name=title)))
    # Beside scans, pictures are a viewer's icons and previews.
    for group in () if found and len(files) == 1 else loose.values():
        first, last = group[0][0], group[-1][0]
        title = first.name if first is last else f"{first.name} to {last.name}"
        found += _picture_stacks(Stack(title, len(group)), group)
    return found, skipped


def _picture_stacks(whole: Stack, group: picture_stacks.Group) -> _Found:
    """``whole``, or the stacks and frames that a TIFF's header divides it into."""
    found = _Found()
    for layout in picture_stacks.layouts_of(group):
        stack = replace(
            whole,
            title=f"{whole.title}, {layout.title}" if layout.title else whole.title,
            slices=len(layout.frames[0]),
            frames=len(layout.frames),
            frame_titles=layout.frame_titles,
        )
        found.append((stack, partial(picture_stacks.read_pictures, group, layout, stack.title)))
    return found
