"""Run a decoder in another process, so that its crash on a damaged file is only an error here.

A worker's output goes nowhere, since decoders quote the headers that they fail on.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.file import damage_error, reading

WORKERS = 4
SECONDS = 180

T = TypeVar("T")


class _Worker(subprocess.Popen[bytes]):
    def __init__(self) -> None:
        paths = [str(Path(__file__).parents[2]), *filter(None, sys.path)]
        super().__init__(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.parent = os.getpid()

    def ask(self, request: object) -> Any:
        assert self.stdin
        assert self.stdout
        watchdog = threading.Timer(SECONDS, self.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump(request, self.stdin, pickle.HIGHEST_PROTOCOL)
            self.stdin.flush()
            return pickle.load(self.stdout)
        except BaseException:  # after Ctrl-C too, or the next caller would get this answer
            self.kill()
            with suppress(OSError), self:  # closes the pipes, and waits
                pass
            raise
        finally:
            watchdog.cancel()


_idle: list[_Worker] = []
_slots = threading.Semaphore(WORKERS)


def isolated(name: str, function: Callable[..., T], *arguments: object) -> T:
    """``function(*arguments)`` from a worker. ``name`` is the file to blame for a failure."""
    with _slots:
        worker = _idle_worker() or _Worker()
        try:
            answer = worker.ask((name, function, arguments))
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise damage_error(name, "its decoder crashed or hung") from error
        _idle.append(worker)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _idle_worker() -> _Worker | None:
    with suppress(IndexError):
        while worker := _idle.pop():
            if worker.parent == os.getpid() and worker.poll() is None:  # a fork needs its own
                return worker
    return None


def serve() -> None:
    """Answer requests until the parent closes the pipe."""
    with suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would put the scan on disk
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what C libraries print must not get between the answers
    with suppress(EOFError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _answer(name: str, function: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        with reading(name):
            return function(*arguments)
    except InputError as error:
        return InputError(str(error))
