"""The one exception, and the one warning, that users are meant to see."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import ValidationError


class InputError(ValueError):
    """A file, table, bundle or option cannot be used. The message names cause and remedy."""

    def __str__(self) -> str:
        return " ".join(super().__str__().splitlines())  # a name or a cell may hold a line break


class DoubtmapWarning(UserWarning):
    """The work was done, but something about it deserves a look."""


_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def warn(message: str) -> None:
    notes = _notes.get()
    if notes is None:
        warnings.warn(message, DoubtmapWarning, stacklevel=_callers_level())
    elif message not in notes:
        notes.append(message)


def _callers_level() -> int:
    """The ``stacklevel`` of the first caller outside this package."""
    level, frame, ours = 1, sys._getframe(1), ("uncertainty_core", "contextlib")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(ours):
        level, frame = level + 1, frame.f_back
    return level


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect what this thread would ``warn`` of: a page must show it, and no log may have it."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def check_version(name: object, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, and this Doubtmap reads up to {newest}. "
            "Upgrade Doubtmap."
        )


def some(names: Iterable[str], most: int = 8) -> str:
    """A few of ``names``, for a message."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith('x') else 's'}"


def reason(error: BaseException) -> str:
    """Another library's error, cut down to a phrase that fits in a one-line message."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".:")[:160] if lines else type(error).__name__
