"""Writing files so that a failure leaves what was there before."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uncertainty_core.errors import InputError, reason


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


def scratch_beside(path: Path) -> Path:
    """An unused hidden name on the same file system as ``path``, so that renaming is atomic."""
    return path.with_name(f".{path.name[:64]}.{secrets.token_hex(4)}.partial")


def replace_file(path: Path, content: bytes) -> None:
    """Put ``content`` at ``path``, whole or not at all."""
    scratch = scratch_beside(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(scratch, content)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Fail now, not after an hour's work, if nothing can be created beside ``path``."""
    probe = scratch_beside(path.resolve())
    with writing_to(path):
        probe.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
