"""The files in a folder or an archive, behind one interface. Nothing is ever unpacked by name."""

import io
import os
import re
import shutil
import tarfile
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from uncertainty_core.errors import InputError, reason, warn

Tree = dict[PurePosixPath, Callable[[], IO[bytes]]]
"""For each file's relative path, a function that opens it."""

Within = Sequence[Path] | None
"""Folders that links and manifests may not lead out of; ``None`` allows any."""

MAX_MEGABYTES = 512
MAX_EXPANSION = 1100  # deflate manages about 1,030 to 1 on nothing but zeros
_STRAY = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


def is_stray(name: str) -> bool:
    """Whether a file or folder is an operating system's litter."""
    return name.startswith(".") or name.lower() in _STRAY


def natural_order(name: str) -> list[int | str]:
    """A sort key under which 2.png comes before 10.png."""
    pieces = re.split(r"([0-9]{1,30})", name)
    return [*(int(piece) if index % 2 else piece for index, piece in enumerate(pieces)), 0, name]


def is_within(path: Path, within: Within) -> bool:
    return within is None or any(path.resolve().is_relative_to(root.resolve()) for root in within)


def opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def folder_tree(folder: Path, within: Within = None) -> Tree:
    """A folder's files. Links are followed, but not in circles."""
    tree: Tree = {}
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        entries = {name: here / name for name in [*folders, *files] if not is_stray(name)}
        for name, path in list(entries.items()):
            if path.is_symlink() and (_leads_back(path) or not is_within(path, within)):
                warn(f"Skipped {path.relative_to(folder)}: it links to outside the data folder.")
                del entries[name]
        folders[:] = [name for name in folders if name in entries]
        for path in (entries[name] for name in files if name in entries):
            tree[PurePosixPath(path.relative_to(folder).as_posix())] = opener(path)
    return tree


def zip_tree(path: Path) -> Tree:
    archive = zipfile.ZipFile(path)
    members = ((_safe(info.filename), info) for info in archive.infolist() if not info.is_dir())
    return {name: partial(archive.open, info) for name, info in members if name}


def tar_tree(path: Path) -> Tree:
    """A tar archive has no index, so its files are copied into one nameless temporary file."""
    spool, tree = _Spool(), Tree()
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            name = _safe(member.name) if member.isfile() else None
            source = archive.extractfile(member) if name else None
            if name and source:
                if spool.size + member.size > MAX_EXPANSION * path.stat().st_size + 2**20:
                    raise InputError(
                        f"{path.name} unpacks to over {MAX_EXPANSION} times its size. "
                        "If that is right, unpack it yourself and give the folder."
                    )
                tree[name] = partial(spool.open, spool.append(source), member.size)
    return tree


def read_member(tree: Tree, name: PurePosixPath) -> bytes:
    """One file's content, unless it unpacks to more than any single image would."""
    try:
        with tree[name]() as file:
            megabytes = list(islice(iter(partial(file.read, 2**20), b""), MAX_MEGABYTES + 1))
    except Exception as error:  # each archive format and codec has exceptions of its own
        raise InputError(f"Cannot read {name}: {reason(error)}. Copy it again.") from error
    if len(megabytes) > MAX_MEGABYTES:
        raise InputError(f"{name} is over {MAX_MEGABYTES} MB. Shrink or crop it.")
    return b"".join(megabytes)


class _Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the data set
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self.size = 0

    def append(self, source: IO[bytes]) -> int:
        start = self.size
        shutil.copyfileobj(source, self._file)
        self.size = self._file.tell()
        return start

    def open(self, start: int, size: int) -> IO[bytes]:
        with self._lock:
            self._file.seek(start)
            return io.BytesIO(self._file.read(size))


def _safe(name: str) -> PurePosixPath | None:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        warn(f"Skipped {name}: its path leads outside the archive.")
        return None
    return None if any(map(is_stray, path.parts)) else path


def _leads_back(link: Path) -> bool:
    return any(parent.resolve() == link.resolve() for parent in link.parents)
