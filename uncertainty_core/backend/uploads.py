"""Visitors' files. They stay in memory, within budgets, and go when the visitor does."""

import hashlib
import threading
from dataclasses import dataclass
from typing import ClassVar
from weakref import WeakSet

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.pictures import decode_picture

BYTES_PER_VISITOR = 512 * 2**20
BYTES_IN_ALL = 4 * 2**30


@dataclass(frozen=True)
class Upload:
    """A file as it came, which is far smaller than its pixels."""

    name: str
    content: bytes

    def read(self) -> Image:
        return decode_picture(self.content, self.name)


class Uploads:
    """One visitor's files, oldest first, by a key made from name and content."""

    _everyone: ClassVar[WeakSet["Uploads"]] = WeakSet()
    _lock = threading.Lock()

    def __init__(self) -> None:
        self.files: dict[str, Upload] = {}
        with self._lock:
            self._everyone.add(self)

    def add(self, upload: Upload) -> str:
        """Keep ``upload`` and return its key."""
        key = hashlib.sha256(upload.name.encode(errors="replace") + upload.content).hexdigest()[:16]
        with self._lock:
            extra = 0 if key in self.files else len(upload.content)
            if self._size() + extra > BYTES_PER_VISITOR:
                raise InputError(
                    f"{upload.name} would take your uploads past {BYTES_PER_VISITOR >> 20} MB. "
                    "Remove the earlier ones first."
                )
            if sum(each._size() for each in self._everyone) + extra > BYTES_IN_ALL:
                raise InputError(f"The server has no room for {upload.name}. Try again later.")
            self.files = self.files | {key: upload}
        return key

    def clear(self) -> None:
        self.files = {}

    def _size(self) -> int:
        return sum(len(upload.content) for upload in self.files.values())
