"""File names, and atomic writing: a failure leaves what was there before."""

import errno
import hashlib
import io
import os
import re
import secrets
import shutil
import sys
import zipfile
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import psutil

from uncertainty_core.errors import InputError, reason

_SCRATCH = re.compile(r"\.doubtmap-([0-9]{1,9})-[0-9a-f]{8}\.partial")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message about ``path``."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space, or choose another disk." if full else "Choose another place."
        raise InputError(f"Cannot write {path}: {reason(error)}. {remedy}") from error


def write_durably(path: Path, content: bytes) -> None:
    """Write ``content`` and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def real(path: Path) -> Path:
    """Like ``resolve``, which before Python 3.13 raises a ``RuntimeError`` on a loop of links."""
    return Path(os.path.realpath(path))


def same_file(one: Path, other: Path) -> bool:
    """Whatever the spelling, case or links. A missing file is like no other."""
    try:
        return one.samefile(other)
    except (OSError, ValueError):
        return False


def shortened(name: str, most_bytes: int) -> str:
    """File systems limit a name to 255 bytes, of which a character may take four."""
    name = name[:most_bytes]
    while len(os.fsencode(name)) > most_bytes:
        name = name[:-1]
    return name


def unused(name: str, taken: Container[str]) -> str:
    """``name``, or else the first of "name (2)", "name (3)", … that is free."""
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(each for each in names if each not in taken)


def unused_path(path: Path, suffix: str) -> Path:
    """A free name beside ``path``: its own, with ``suffix`` added."""
    return path.with_name(unused(path.name + suffix, {x.name for x in path.parent.iterdir()}))


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():  # undated, so that equal files give equal bytes
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 3)
    return buffer.getvalue()


def is_temporary(path: Path) -> bool:
    return bool(_SCRATCH.fullmatch(path.name))


def temporary_path(path: Path) -> Path:
    """An unused hidden name on the same file system as ``path``, so that renaming is atomic."""
    return path.parent / f".doubtmap-{os.getpid()}-{secrets.token_hex(4)}.partial"


def discard(scratch: Path) -> None:
    """Remove a scratch file or folder, if that can be done."""
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        scratch.unlink()


def remove_stale_temporaries(path: Path) -> None:
    """Remove the scratch files of processes that were killed."""
    released = re.compile(rf"\.{re.escape(path.name[:64])}\.[0-9a-f]{{8}}\.partial")  # by 0.1.0
    with suppress(OSError):
        for each in path.parent.glob(".*.partial"):
            ours = _SCRATCH.fullmatch(each.name)
            if (ours and not psutil.pid_exists(int(ours[1]))) or released.fullmatch(each.name):
                discard(each)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Make other writers wait, where the system can lock a folder. A kill releases the lock."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def replace_file(path: Path, content: bytes) -> None:
    """Put ``content`` at ``path``, whole or not at all."""
    scratch = temporary_path(path)
    with writing_to(path):
        if _is_stream(path):
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_stale_temporaries(path)
        try:
            write_durably(scratch, content)
            with suppress(OSError):  # a private file stays private
                shutil.copymode(path, scratch)
            scratch.replace(path)
        finally:
            discard(scratch)


def check_writable(path: Path) -> None:
    """Fail now, not after an hour's work, if ``path`` cannot be created."""
    with writing_to(path):
        if _is_stream(path):
            return
        probe = temporary_path(real(path))
        probe.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            path.stat()  # fails for a name that is too long
        probe.touch()
        probe.unlink()


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written into: renaming would put a plain file in its place."""
    return path.is_fifo() or path.is_char_device() or path.parent in (Path("/dev"), Path("/dev/fd"))


def file_digest(path: Path) -> str:
    """Of the content; or of the name, for what cannot be read as a file."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return path.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
