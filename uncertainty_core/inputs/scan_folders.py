"""Sort the paths that a command is given into the groups of files that may form scans."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.files import real, same_file
from uncertainty_core.inputs.source import File
from uncertainty_core.inputs.trees import is_stray, natural_order


def scan_groups(paths: Iterable[Path], apart_from: Path) -> list[list[File]]:
    """Each NIfTI file and zip alone, and the other files of each folder together.

    Args:
        apart_from: A folder that is not searched, unless it is one of the ``paths``.
    """
    groups: dict[Path, dict[Path, File]] = defaultdict(dict)
    for path in (file for each in paths for file in _files(each.expanduser(), apart_from)):
        file, key = File(path.as_posix(), path.absolute(), f"{path.as_posix()}/"), path.parent
        with suppress(InputError):  # it is named when its group is read
            key = path if file.kind in ("nifti", "zip") else key
        groups[real(key)].setdefault(real(path), file)
    return [list(group.values()) for group in groups.values()]


def _files(path: Path, apart_from: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return

    def skip(error: OSError) -> None:
        warn(f"Skipped the folder {error.filename}: {reason(error)}.")

    seen = set()
    for parent, folders, names in os.walk(path, onerror=skip, followlinks=True):
        seen.add(real(Path(parent)))
        folders[:] = [
            name
            for name in sorted(folders, key=natural_order)
            if not (is_stray(name) or real(Path(parent, name)) in seen)
            and not same_file(Path(parent, name), apart_from)
        ]
        yield from (Path(parent, x) for x in sorted(names, key=natural_order) if not is_stray(x))
