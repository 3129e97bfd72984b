"""The files in a folder or an archive, behind one interface. Nothing is ever unpacked by name."""

import io
import os
import posixpath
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
from typing import IO, Self

from uncertainty_core.errors import InputError, counted, reason, some, warn
from uncertainty_core.inputs.text import text_of

Within = Sequence[Path] | None
"""Folders that links and manifests may not lead out of; ``None`` allows any."""

MAX_MEGABYTES = 512
MAX_EXPANSION = 1100  # deflate manages about 1,030 to 1 on nothing but zeros
_UTF8_FLAG = 0x800
_STRAY = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


class Tree(dict[PurePosixPath, Callable[[], IO[bytes]]]):
    """For each file's relative path, a function that opens it. ``folders`` has empty ones too."""

    def __init__(self) -> None:
        super().__init__()
        self.folders: set[PurePosixPath] = set()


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


def folder_files(folder: Path, within: Within = None) -> tuple[list[Path], list[Path]]:
    """A folder's files, and its folders. Links are followed, but not in circles."""
    found, walked = [], []

    def unlisted(error: OSError) -> None:
        warn(f"Skipped the folder {Path(error.filename).name}: {reason(error)}.")

    for parent, folders, files in os.walk(folder, onerror=unlisted, followlinks=True):
        here = Path(parent)
        entries = {name: here / name for name in [*folders, *files] if not is_stray(name)}
        for name, path in list(entries.items()):
            if path.is_symlink() and (_leads_back(path) or not is_within(path, within)):
                warn(f"Skipped {path.relative_to(folder)}: it links to outside the data folder.")
                del entries[name]
        folders[:] = [name for name in folders if name in entries]
        found += [entries[name] for name in files if name in entries]
        walked.append(here)
    return found, walked


def folder_tree(folder: Path, within: Within = None) -> Tree:
    def name(path: Path) -> PurePosixPath:
        return PurePosixPath(_legible(path.relative_to(folder).as_posix()))

    tree, (files, folders) = Tree(), folder_files(folder, within)
    tree.update({name(path): opener(path) for path in files})
    tree.folders.update(map(name, folders))
    return tree


def zip_name(member: zipfile.ZipInfo) -> str:
    """``zip -r`` and macOS write UTF-8 without saying so, and zipfile takes that for cp437."""
    name = member.filename
    is_declared = member.flag_bits & _UTF8_FLAG or name != member.orig_filename
    return name if name.isascii() or is_declared else text_of(name.encode("cp437"), "cp437")[0]


def zip_tree(path: Path) -> Tree:
    archive, tree, repeats = zipfile.ZipFile(path), Tree(), list[str]()
    for member in archive.infolist():
        name = _safe(zip_name(member))
        if name and member.filename.endswith(("/", "\\")):
            tree.folders.add(name)
        elif name:
            if name in tree:
                repeats.append(str(name))
            tree[name] = partial(archive.open, member)
    _name_repeats(path, repeats)
    return tree


def tar_tree(path: Path) -> Tree:
    """A tar archive has no index, so its files are copied into one nameless temporary file."""
    spool, tree, repeats, links = _Spool(), Tree(), list[str](), dict[PurePosixPath, str]()
    with tarfile.open(path, "r|*", tarinfo=_WholeHeader) as archive:
        for member in archive:
            name = _safe(_legible(member.name))
            if name and member.isdir():
                tree.folders.add(name)
            elif name and not member.isfile():
                start = name.parent if member.issym() else ""
                links[name] = posixpath.normpath(PurePosixPath(start, _legible(member.linkname)))
            elif name and (source := archive.extractfile(member)):
                if spool.size + member.size > MAX_EXPANSION * path.stat().st_size + 2**20:
                    raise InputError(
                        f"{path.name} unpacks to over {MAX_EXPANSION} times its size. "
                        "If that is right, unpack it yourself and give the folder."
                    )
                if name in tree:
                    repeats.append(str(name))
                tree[name] = partial(spool.open, spool.append(source), member.size)
    # tar stores the second of two hard-linked files as a link to the first.
    tree.update({x: tree[to] for x in links if (to := PurePosixPath(links[x])) in tree})
    if lost := [str(name) for name in links if name not in tree]:
        warn(f"Skipped {counted(len(lost), 'link')} to no file in {path.name}: {some(lost, 3)}.")
    _name_repeats(path, repeats)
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


class _WholeHeader(tarfile.TarInfo):
    """tarfile takes a damaged header for the archive's end, and so drops all that follows it."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.EmptyHeaderError:  # type: ignore[attr-defined]
            warn("The tar archive has no end mark, so it may be cut short. Check its size.")
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error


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


def _legible(name: str) -> str:
    """A name that is not UTF-8 comes with stand-ins for its bytes, which cannot be printed."""
    return name if name.isascii() else text_of(name.encode(errors="surrogateescape"))[0]


def _name_repeats(archive: Path, names: list[str]) -> None:
    if names:
        warn(
            f"Left out {counted(len(names), 'file')} of {archive.name} for a later one of the "
            f"same name: {some(names, 3)}."
        )


def _safe(name: str) -> PurePosixPath | None:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        warn(f"Skipped {name}: its path leads outside the archive.")
        return None
    return None if any(map(is_stray, path.parts)) else path


def _leads_back(link: Path) -> bool:
    return any(parent.resolve() == link.resolve() for parent in link.parents)
