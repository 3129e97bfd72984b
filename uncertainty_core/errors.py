"""The one exception, and the one warning, that users are meant to see."""

import warnings

from pydantic import ValidationError


class InputError(ValueError):
    """A file, table, bundle or option cannot be used. The message names cause and remedy."""


class DoubtmapWarning(UserWarning):
    """The work was done, but something about it deserves a look."""


def warn(message: str) -> None:
    warnings.warn(message, DoubtmapWarning, stacklevel=3)


def reason(error: BaseException) -> str:
    """Another library's complaint, cut down to a phrase that fits in a one-line message."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"])
        return f"{place}: {first['msg']}" if place else first["msg"]
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".:")[:160] if lines else type(error).__name__
