"""Everything that a command says beside its results. It all goes to stderr."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.locations import cache_folder
from uncertainty_core.progress import Progress

if TYPE_CHECKING:
    from uncertainty_core.training.checkpoints import Memo

SECONDS_BETWEEN_LINES = 10


def say(*messages: str) -> None:
    """One line for each that is not empty, even if it holds line breaks or terminal escapes."""
    for message in filter(None, messages):
        print("".join(c if c.isprintable() else " " for c in message), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    say(f"Error: {message}")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings as sentences, each once, without the source line that Python adds."""
    say_once = cache(say)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # other libraries' are addressed to programmers
        warnings.simplefilter("always", DoubtmapWarning)
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        yield


@contextmanager
def progress_display(announce: bool = True) -> Iterator[Progress]:
    """A bar on a terminal. In a log, a line now and then, and at each new stage if ``announce``."""
    if not sys.stderr.isatty():
        yield _progress_lines(announce)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task("Starting", total=1)

        def report(stage: str, done: float) -> None:
            if stage != bars.tasks[0].description:
                bars.reset(task, description=stage)
            bars.update(task, completed=done)

        yield report


@contextmanager
def resumable(*facts: str) -> "Iterator[Memo]":
    """Finished batches stay in the user's cache until the work that ``facts`` names is done."""
    from uncertainty_core.training.checkpoints import Checkpoints, fingerprint

    checkpoints = Checkpoints(cache_folder() / "checkpoints" / fingerprint(*facts)[:16])
    try:
        yield checkpoints
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to resume.")
        raise
    if checkpoints.recalled:
        say(f"Resumed: {checkpoints.recalled:,} batches were done before.")
    checkpoints.clear()


def _progress_lines(announce: bool) -> Progress:
    last_stage, last_time = "", time.monotonic()

    def report(stage: str, done: float) -> None:
        nonlocal last_stage, last_time
        is_due = time.monotonic() - last_time > SECONDS_BETWEEN_LINES
        if is_due or (announce and stage != last_stage):
            say(f"{stage}: {done:.0%}")
            last_stage, last_time = stage, time.monotonic()

    return report
