"""Pictures as a volume: exported slices, or the pages of one file."""

from collections import defaultdict

import numpy as np

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.inputs.pictures.deep import Samples
from uncertainty_core.inputs.pictures.pages import open_pages
from uncertainty_core.inputs.pictures.tiff import StackPages
from uncertainty_core.inputs.volumes.volume import Volume, frame_note, own_scale, shortfall, tidy

Group = list[tuple[File, int]]
"""Files, and a page of each."""


def layouts_of(group: Group) -> list[StackPages]:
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
                notes.append(shortfall(pages.tiff.declared, len(group)))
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
    values, filled = tidy(np.stack(planes))
    scale = (0, 255) if all(eight_bit) else own_scale(values)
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
