"""A file on disk, in memory or in an archive, and what kind of file its content says it is."""

import errno
import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self, cast

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs import formats, limits
from uncertainty_core.inputs.formats import FORMATS, FileKind

DAMAGED = "is cut short or damaged"
UNKNOWN = "is not a picture or scan that Doubtmap reads"


@dataclass(frozen=True, eq=False)
class File:
    """Content under the ``name`` that messages call it by. Gzip is undone on the way.

    If it is a zip, ``prefix`` goes before its members' names, and keeps them apart from another's.
    """

    name: str
    content: bytes | Path | Callable[[], IO[bytes]] = field(repr=False)
    prefix: str = ""

    @classmethod
    def of(cls, source: Any) -> Self:
        """From a path, bytes or an open binary file."""
        if isinstance(source, bytes | bytearray | memoryview):
            return cls("The file", bytes(source))
        if not hasattr(source, "read"):
            path = Path(source).expanduser().absolute()
            return cls(path.name, path)
        named = isinstance(getattr(source, "name", None), str)
        name = Path(source.name).name if named else "The file"
        try:
            # A buffer that was just written, or read once already, stands at its end.
            if getattr(source, "seekable", lambda: False)():
                source.seek(0)
            content = source.read()
        except (OSError, ValueError) as error:
            raise InputError(f'Cannot read {name}: {reason(error)}. Open it with "rb".') from error
        if not isinstance(content, bytes):
            raise InputError(f'{name} was opened as text. Open it with "rb".')
        return cls(name, content)

    @property
    def is_folder(self) -> bool:
        return isinstance(self.content, Path) and self.content.is_dir()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content. Whatever goes wrong inside the block is reported as damage to it."""
        with ExitStack() as stack, reading(self.name):
            stream = stack.enter_context(self.raw())
            packed = stream.read(3) == b"\x1f\x8b\x08"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream

    @cached_property
    def kind(self) -> FileKind:
        """Raises an ``InputError`` for anything that Doubtmap does not read."""
        with self.open() as stream:
            head = stream.read(544)
            if isinstance(self.content, Path):
                limits.check_bytes(self.name, self.content.stat().st_size)
        if not head:
            raise InputError(f"{self.name} is empty. Use {FORMATS}.")
        for each in formats.FILE_FORMATS:
            if re.match(each.signature, head, re.DOTALL):
                if each.kind == "zip" and (document := self._zipped_document()):
                    raise InputError(f"{self.name} is {document}, {formats.NO_SCAN}")
                return each.kind
        for signature, what in formats.REFUSED.items():
            if re.match(signature, head, re.DOTALL):
                raise InputError(f"{self.name} is {what}")
        raise InputError(f"{self.name} {UNKNOWN}. Use {FORMATS}.")

    @property
    def kind_if_any(self) -> FileKind | None:
        with suppress(InputError):
            return self.kind
        return None

    def detached(self) -> Self:
        """An archive's member with its bytes, so that a worker can be given it."""
        if not callable(self.content):
            return self
        with reading(self.name), self.content() as stream:
            content = stream.read(limits.MAX_MEMBER_BYTES + 1)
        if len(content) > limits.MAX_MEMBER_BYTES:
            megabytes = limits.MAX_MEMBER_BYTES >> 20
            raise InputError(f"{self.name} is over {megabytes} MB. Shrink or crop it.")
        return replace(self, content=content)

    def _zipped_document(self) -> str | None:
        with suppress(InputError), self.open() as stream:  # damage is reported on unpacking
            names = set(zipfile.ZipFile(stream).namelist())
            return next((v for k, v in formats.ZIPPED_DOCUMENTS.items() if k in names), None)
        return None

    def raw(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        if callable(self.content):
            return self.content()
        try:
            return self.content.open("rb")
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {self.name}: {reason(error)}. Check the path."
            ) from error


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report any failure as damage: a decoder may raise any exception on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. Shrink or crop it.") from error
    except Exception as error:
        if getattr(error, "errno", None) in (errno.EACCES, errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"Cannot read {name}: {reason(error)}. Check its permissions, and that the "
                "temporary folder has room."
            ) from error
        raise damage_error(name, reason(error)) from error


def damage_error(name: str, cause: str) -> InputError:
    return InputError(f"{name} {DAMAGED} ({cause}). Save or copy it again.")


def name_of_files(files: Sequence[File]) -> str:
    return files[0].name if len(files) == 1 else f"The set of {len(files):,} files"
