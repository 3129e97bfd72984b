"""How long work is run, and how it reports on itself."""

from collections.abc import Callable
from typing import Any

Progress = Callable[[str, float], None]
"""Called between chunks with the name of the stage and the share of it that is done.

Raising from it cancels the work.
"""

Run = Callable[..., Any]
"""Calls ``function(model, *arguments, progress=...)`` somewhere: ``directly``, or in a queue."""


def silent(stage: str, done: float) -> None:
    """Progress that nobody is watching."""


def share_of(progress: Progress, start: float, length: float, total: float) -> Progress:
    """``progress`` for a part of the work that begins at ``start`` of ``total``."""
    return lambda stage, done: progress(stage, (start + done * length) / total)


def renamed(progress: Progress, name: str) -> Progress:
    """``progress`` under another name, in which ``{stage}`` stands for the old one."""
    return lambda stage, done: progress(name.replace("{stage}", stage), done)


def pinned(progress: Progress, stage: str, done: float) -> Progress:
    """For a step whose own reports are too fine to show. They can still cancel it."""
    return lambda *_: progress(stage, done)


def directly(function: Callable[..., Any], *arguments: object, progress: Progress = silent) -> Any:
    return function(*arguments, progress=progress)
