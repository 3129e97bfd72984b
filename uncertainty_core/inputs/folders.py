"""The files in a folder, a zip or a tar archive, behind one interface. None is unpacked by name."""

import io
import mmap
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from uncertainty_core.errors import InputError, counted, reason, some, warn
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File, damage_error, reading
from uncertainty_core.text import text_of

Within = Sequence[Path] | None
"""Folders that links and manifests may not lead out of; ``None`` allows any."""

MAX_EXPANSION = 1100  # deflate manages about 1,030 to 1 on nothing but zeros
_UTF8_FLAG = 0x800
_STRAY = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


@dataclass
class Folder:
    """What a folder or an archive holds. Each file is named by its path in there.

    Attributes:
        subfolders: Empty ones too.
        hidden: The names of an archive's hidden and system files.
        skipped: A sentence for whatever else was left out.
        size: The bytes that a zip unpacks to. zipfile never gives more.
    """

    name: str
    files: list[File] = field(default_factory=list)
    subfolders: set[PurePosixPath] = field(default_factory=set)
    hidden: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, name: str, content: Path | Callable[[], IO[bytes]] | None) -> None:
        """A file; or without ``content``, a subfolder."""
        path = PurePosixPath(name.replace("\\", "/"))
        if _is_hidden(str(path)):
            self.hidden += [name] if content else []
        elif content:
            self.files.append(File(str(path), content))
        else:
            self.subfolders.add(path)

    def by_path(self) -> dict[PurePosixPath, File]:
        """For a data set, whose paths carry its labels. What is left out is said in warnings."""
        found = {PurePosixPath(file.name): file for file in self.files}
        for sentence in self.skipped:
            warn(sentence)
        for path in [each for each in found if each.is_absolute() or ".." in each.parts]:
            warn(f"Skipped {found.pop(path).name}: its path leads outside the archive.")
        counts = Counter(file.name for file in self.files)
        if repeats := list((counts - Counter(set(counts))).elements()):
            warn(
                f"Left out {counted(len(repeats), 'file')} of {self.name} for a later one of the "
                f"same name: {some(repeats, 3)}."
            )
        return found


def open_folder(file: File, within: Within = None) -> Folder:
    """``file`` is a folder or a zip, or a tar archive on disk."""
    with reading(file.name):
        if isinstance(file.content, Path) and file.is_folder:
            return _directory(file.content, within)
        if isinstance(file.content, Path) and tarfile.is_tarfile(file.content):
            return _tar(file.content)
        return _zip(file)


def unpacked(files: Sequence[File], within: Within = None) -> Folder:
    """``files``, with each folder and zip replaced by what it holds. Nothing is written."""
    found = Folder("")
    for file in files:
        if file.is_folder or file.kind_if_any == "zip":
            try:
                inside = open_folder(file, within)
                limits.check_files(file.name, len(inside.files) + len(inside.hidden))
                limits.check_bytes(file.name, inside.size)
            except InputError as error:
                found.skipped.append(str(error))
                continue
            found.files += [replace(each, name=file.prefix + each.name) for each in inside.files]
            found.hidden += [file.prefix + name for name in inside.hidden]
            found.skipped += inside.skipped
        elif len(files) > 1 and _is_hidden(file.name) and not file.kind_if_any:
            found.hidden.append(file.name)
        else:
            found.files.append(file)
        limits.check_files(file.name, len(found.files))
    found.files.sort(key=lambda file: natural_order(file.name))
    return found


def is_system_file(name: str) -> bool:
    """Whether a file or folder is hidden, or made by the operating system."""
    return name.startswith(".") or name.lower() in _STRAY


def natural_order(name: str) -> list[int | str]:
    """A sort key under which 2.png comes before 10.png."""
    pieces = re.split(r"([0-9]{1,30})", name)
    return [*(int(piece) if index % 2 else piece for index, piece in enumerate(pieces)), 0, name]


def is_within(path: Path, within: Within) -> bool:
    return within is None or any(path.resolve().is_relative_to(root.resolve()) for root in within)


def _is_hidden(name: str) -> bool:
    return any(is_system_file(part) for part in PurePosixPath(name).parts if part != "..")


def _directory(root: Path, within: Within) -> Folder:
    """Symbolic links are followed, unless they form a loop."""
    found = Folder(root.name)

    def unlisted(error: OSError) -> None:
        found.skipped.append(f"Skipped the folder {Path(error.filename).name}: {reason(error)}.")

    for parent, folders, files in os.walk(root, onerror=unlisted, followlinks=True):
        paths = [Path(parent, name) for name in [*folders, *files] if not is_system_file(name)]
        subfolders, folders[:] = set(folders), []
        for path in paths:
            name = _legible(path.relative_to(root).as_posix())
            if path.is_symlink() and (_leads_back(path) or not is_within(path, within)):
                found.skipped.append(f"Skipped {name}: it links to outside the data folder.")
            elif path.name in subfolders:
                found.add(name, None)
                folders.append(path.name)
            else:
                found.add(name, path)
    return found


def _zip(file: File) -> Folder:
    try:
        archive = zipfile.ZipFile(file.content if isinstance(file.content, Path) else file.raw())
    except zipfile.BadZipFile as error:  # which says, of a zip, that it "is not a zip file"
        raise damage_error(file.name, "its list of files cannot be read") from error

    def open_member(member: zipfile.ZipInfo, name: str) -> IO[bytes]:
        if member.flag_bits & 1:
            raise InputError(f"{file.prefix}{name} is protected by a password. Zip it without one.")
        return archive.open(member)

    found = Folder(file.name, size=sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        name = member.filename
        if not (name.isascii() or member.flag_bits & _UTF8_FLAG or name != member.orig_filename):
            # zip -r and macOS write UTF-8 without saying so, and zipfile takes that for cp437.
            name = text_of(name.encode("cp437"), "cp437")[0]
        found.add(name, None if name.endswith(("/", "\\")) else partial(open_member, member, name))
    return found


def _tar(path: Path) -> Folder:
    """A tar archive has no index, so its files are copied into one nameless temporary file."""
    found, spans, links = Folder(path.name), list[tuple[str, slice]](), dict[str, str]()
    with tempfile.TemporaryFile() as spool, tarfile.open(path, "r|*", tarinfo=_WholeHeader) as tar:
        spool.write(b"\0")  # an empty file cannot be mapped
        for member in tar:
            name = _legible(member.name)
            if member.isdir():
                found.add(name, None)
            elif not member.isfile():
                start = PurePosixPath(name).parent if member.issym() else ""
                links[name] = posixpath.normpath(PurePosixPath(start, _legible(member.linkname)))
            elif source := tar.extractfile(member):
                span = slice(spool.tell(), spool.tell() + member.size)
                if span.stop > MAX_EXPANSION * path.stat().st_size + 2**20:
                    raise InputError(
                        f"{path.name} unpacks to over {MAX_EXPANSION} times its size. "
                        "If that is right, unpack it yourself and give the folder."
                    )
                shutil.copyfileobj(source, spool)
                spans.append((name, span))
        spool.flush()
        mapped = mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)  # which outlives the file
    for name, span in spans:
        found.add(name, partial(_open_span, mapped, span))
    # tar stores the second of two hard-linked files as a link to the first.
    contents: dict[str, Any] = {file.name: file.content for file in found.files}
    for name in (each for each in links if links[each] in contents):
        found.add(name, contents[links[name]])
    if lost := [name for name in links if links[name] not in contents and not _is_hidden(name)]:
        warn(f"Skipped {counted(len(lost), 'link')} to no file in {path.name}: {some(lost, 3)}.")
    return found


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


def _open_span(spool: mmap.mmap, span: slice) -> IO[bytes]:
    return io.BytesIO(spool[span])


def _legible(name: str) -> str:
    """A name that is not UTF-8 comes with surrogate escapes, which cannot be printed."""
    return name if name.isascii() else text_of(name.encode(errors="surrogateescape"))[0]


def _leads_back(link: Path) -> bool:
    return any(parent.resolve() == link.resolve() for parent in link.parents)
