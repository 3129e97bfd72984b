"""Read a volume: list what the files hold, choose one, and decode it in a worker."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace

from uncertainty_core.errors import InputError, warn
from uncertainty_core.inputs.file import DAMAGED, UNKNOWN, File, name_of_files
from uncertainty_core.inputs.folders import Within
from uncertainty_core.inputs.formats import FORMATS
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.read import FileSource, is_file
from uncertainty_core.inputs.volumes import stacks
from uncertainty_core.inputs.volumes.stacks import Contents
from uncertainty_core.inputs.volumes.volume import Volume

MAX_LISTED = 12


def read_volume(
    source: FileSource | Iterable[FileSource], *, series: int | str | None = None, frame: int = 0
) -> Volume:
    """Read a scan. Its ``slices`` are axial, inferior to superior, where its geometry is known.

    Args:
        source: A NIfTI file, a multi-frame DICOM or picture file, or the files of a DICOM series
            or of exported slices: as a folder, a zip or a list.
        series: Which to read if there are several: its index in the error's list, or its UID.
        frame: Which to read of a 4-D scan.

    Raises:
        InputError: The source holds no volume or several, or is damaged or too large.
    """
    sources = [source] if is_file(source) or not isinstance(source, Iterable) else list(source)
    if not sources or not all(map(is_file, sources)):
        raise InputError("A volume is read from files. Pass a path, bytes, or a list of those.")
    return choose_volume([File.of(each) for each in sources], series, frame)


def survey(files: Sequence[File], within: Within = None) -> Contents:
    """What ``files`` hold, by their headers. Among the skipped, damaged scans come first."""
    contents = isolated(name_of_files(files), stacks.list_stacks, files, within)
    skipped = sorted(contents.skipped, key=lambda why: (DAMAGED not in why, UNKNOWN in why))
    return replace(contents, skipped=tuple(skipped))


def list_volumes(files: Sequence[File], within: Within = None) -> Contents:
    """As ``survey``, but it is an error if there is no volume."""
    contents = survey(files, within)
    if not contents.stacks:
        causes = (
            " ".join(contents.skipped[:2]) or f"{name_of_files(files)} is empty. Give {FORMATS}."
        )
        raise InputError(causes if contents.skipped[1:] == () else f"No image was found. {causes}")
    return contents


def load_volume(files: Sequence[File], index: int, frame: int, within: Within = None) -> Volume:
    """One frame of the volume that ``list_volumes`` has at ``index``."""
    return isolated(name_of_files(files), stacks.load_stack, files, index, frame, within)


def choose_volume(
    files: Sequence[File], series: int | str | None, frame: int, within: Within = None
) -> Volume:
    """The volume that ``series`` and ``frame`` name, or the only one."""
    contents = list_volumes(files, within)
    has_scan = not all(stack.is_named_mask for stack in contents.stacks)
    beside = [
        index
        for index, stack in enumerate(contents.stacks)
        if stack.beside_scans or (has_scan and stack.is_named_mask)
    ]
    found = [
        index
        for index, stack in enumerate(contents.stacks)
        if (index not in beside if series is None else series in (index, str(index), stack.uid))
    ]
    if len(found) != 1:
        listed = "; ".join(f"{i}: {each}" for i, each in enumerate(contents.stacks[:MAX_LISTED]))
        count = len(contents.stacks)
        problem = f"holds {count} series" if found else f"has no series {series}"
        raise InputError(
            f"{name_of_files(files)} {problem}. Choose one by its index, as in series=0 "
            f"({listed}{'; …' if count > MAX_LISTED else ''})."
        )
    frames = contents.stacks[found[0]].frames
    if not (hasattr(frame, "__index__") and 0 <= operator.index(frame) < frames):
        raise InputError(
            f"{name_of_files(files)} has no frame {frame}. Choose from 0 to {frames - 1}."
        )
    if contents.skipped:
        warn(f"Skipped {len(contents.skipped)} of the files. The first: {contents.skipped[0]}")
    if beside and series is None:
        warn(
            f"Skipped the pictures or masks beside the scan, such as {contents.stacks[beside[0]]}. "
            f"Read those with series={beside[0]}."
        )
    return load_volume(files, found[0], operator.index(frame), within)
