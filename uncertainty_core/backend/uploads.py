"""Visitors' files. They stay in memory, within budgets, and go when the visitor does."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar
from weakref import WeakSet

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.source import File
from uncertainty_core.inputs.volume import Volume

BYTES_PER_VISITOR = 2**30
BYTES_IN_ALL = 4 * 2**30


@dataclass(frozen=True)
class Upload:
    """A file as it came, which is far smaller than its pixels."""

    name: str
    content: bytes

    @property
    def file(self) -> File:
        return File(self.name, self.content)

    def read(self) -> Image:
        return decode_image(self.file, trusted=False)


class Uploads:
    """What one visitor has brought, oldest first.

    Attributes:
        files: Images, by a key made from name and content.
        volumes: By their digests.
        unopened: Files whose volumes are still to be chosen or decoded.
    """

    _everyone: ClassVar[WeakSet["Uploads"]] = WeakSet()
    _lock = threading.Lock()

    def __init__(self) -> None:
        self.files: dict[str, Upload] = {}
        self.volumes: dict[str, Volume] = {}
        self.unopened: Sequence[Upload] = ()
        with self._lock:
            self._everyone.add(self)

    def add(self, upload: Upload) -> str:
        """Keep ``upload`` and return its key."""
        key = hashlib.sha256(upload.name.encode(errors="replace") + upload.content).hexdigest()[:16]
        with self._lock:
            self._check_room(upload.name, 0 if key in self.files else len(upload.content))
            self.files = self.files | {key: upload}
        return key

    def add_volume(self, volume: Volume) -> str:
        key = volume.digest
        with self._lock:
            self._check_room("This scan", 0 if key in self.volumes else volume.values.nbytes)
            self.volumes = self.volumes | {key: volume}
        return key

    def remove_volume(self, key: str) -> None:
        self.volumes = {other: each for other, each in self.volumes.items() if other != key}

    def hold(self, uploads: Sequence[Upload]) -> None:
        """Keep ``uploads`` as the unopened files, in place of any earlier ones."""
        with self._lock:
            self.unopened = ()
            self._check_room("This upload", sum(len(each.content) for each in uploads))
            self.unopened = uploads

    @classmethod
    def bytes_in_all(cls) -> int:
        with cls._lock:
            return sum(each._size() for each in cls._everyone)

    def _check_room(self, name: str, extra: int) -> None:
        if self._size() + extra > BYTES_PER_VISITOR:
            raise InputError(
                f"{name} would take your uploads past {BYTES_PER_VISITOR >> 20} MB. "
                "Remove the earlier ones first."
            )
        if sum(each._size() for each in self._everyone) + extra > BYTES_IN_ALL:
            raise InputError(f"{name} does not fit: the server has no room now. Try again later.")

    def _size(self) -> int:
        files = sum(len(each.content) for each in (*self.files.values(), *self.unopened))
        return files + sum(volume.values.nbytes for volume in self.volumes.values())
