"""Visitors' files. They stay in memory, within budgets, and go when the visitor does."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar
from weakref import WeakSet

import numpy as np

from uncertainty_core.errors import InputError
from uncertainty_core.files import unused
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.volumes.stacks import Contents
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.tasks.segmentation.model import LesionMaps

BYTES_PER_VISITOR = 2**30
BYTES_IN_ALL = 4 * 2**30
MAP_BYTES = 6  # for each voxel of a prediction


@dataclass(frozen=True)
class Upload:
    """A file as it came, which is far smaller than its pixels."""

    name: str
    content: bytes

    @property
    def file(self) -> File:
        return File(self.name, self.content, prefix=f"{self.name}/")

    def read(self) -> Image:
        return decode_image(self.file, trusted=False, may_reduce=True)


@dataclass(eq=False)
class UploadBatch:
    """Files that arrived together, while their volumes are chosen and decoded.

    Attributes:
        undecided: The indices of the stacks in ``contents`` that the visitor is to be asked about.
        wanted: By a stack's index, the frame that is still to be decoded.
    """

    uploads: Sequence[Upload]
    number: int
    contents: Contents | None = None
    undecided: Sequence[int] = ()
    wanted: dict[int, int] = field(default_factory=dict)

    @property
    def files(self) -> list[File]:
        return [upload.file for upload in self.uploads]


@dataclass(eq=False)
class Attachment:
    """A mask, or a prediction's folds, until it is given to a case.

    Attributes:
        scan: The source of the case whose prediction it is to be, if that is known.
    """

    source: str
    files: Sequence[File]
    is_mask: bool
    scan: str = ""

    @property
    def size(self) -> int:
        return sum(len(x.content) for x in self.files if isinstance(x.content, bytes))


def volume_key(volume: Volume) -> str:
    """Unlike the digest, this tells apart equal voxels that are placed, declared or filed apart."""
    geometry = volume.geometry
    place = geometry and [(x.affine.tolist(), x.shape, x.space) for x in geometry.forms]
    origin = volume._origin and volume._origin.digest  # a DICOM export goes to that patient
    facts = volume.digest, place, volume.spacing, volume.scale, volume.burned_in, origin
    return hashlib.sha256(repr(facts).encode()).hexdigest()


class Uploads:
    """What one visitor has brought, oldest first.

    Attributes:
        files: Images, by a key made from name and content.
        volumes: By ``volume_key``.
        sources: By the same keys, the files that each came from. They may name the patient, so
            they are for this visitor's screen only, and are kept apart from what is exported.
        unopened: Files whose volumes are still to be chosen or decoded.
        predictions: The visitor's own, by their volumes' keys.
    """

    _everyone: ClassVar[WeakSet["Uploads"]] = WeakSet()
    _lock = threading.Lock()

    def __init__(self) -> None:
        self.files: dict[str, Upload] = {}
        self.volumes: dict[str, Volume] = {}
        self.sources: dict[str, str] = {}
        self.unopened: Sequence[UploadBatch] = ()
        self.attachments: Sequence[Attachment] = ()
        self.predictions: dict[str, LesionReading] = {}
        self._batches = 0
        with self._lock:
            self._everyone.add(self)

    def add(self, upload: Upload) -> str:
        """Keep ``upload`` and return its key."""
        key = hashlib.sha256(upload.name.encode(errors="replace") + upload.content).hexdigest()[:16]
        with self._lock:
            self._check_room(upload.name, 0 if key in self.files else len(upload.content))
            self.files = self.files | {key: upload}
        return key

    def add_volume(self, volume: Volume, source: str) -> str:
        """Keep ``volume``, unless it is here already, and return its key."""
        key = volume_key(volume)
        with self._lock:
            if key not in self.volumes:
                self._check_room("This scan", volume.values.nbytes)
                self.sources = self.sources | {key: unused(source, self.sources.values())}
                self.volumes = self.volumes | {key: volume}
        return key

    def attach(self, attachment: Attachment) -> None:
        with self._lock:
            self._check_room(attachment.source, attachment.size)
            self.attachments = (*self.attachments, attachment)

    def detach(self, attachment: Attachment) -> None:
        self.attachments = tuple(each for each in self.attachments if each is not attachment)

    def add_prediction(self, key: str, read: Callable[[], LesionReading]) -> None:
        """Room is checked before ``read`` runs. Its maps are kept in half precision."""
        with self._lock:
            is_new = key not in self.predictions
            self._check_room("This prediction", is_new * MAP_BYTES * self.volumes[key].values.size)
        reading = read()
        halved = reading.maps.through(lambda values: values.astype(np.float16))
        maps = LesionMaps(crop=reading.maps.crop, **halved)
        self.predictions = self.predictions | {key: replace(reading, maps=maps)}

    def remove_prediction(self, key: str) -> None:
        self.predictions = {other: x for other, x in self.predictions.items() if other != key}

    def remove_volume(self, key: str) -> None:
        self.remove_prediction(key)
        self.volumes = {other: each for other, each in self.volumes.items() if other != key}
        self.sources = {other: each for other, each in self.sources.items() if other != key}

    def hold(self, uploads: Sequence[Upload]) -> None:
        """Keep ``uploads`` as a batch of unopened files, after any that wait already."""
        named: dict[str, Upload] = {}
        for upload in uploads:
            name = unused(upload.name, named)
            named[name] = replace(upload, name=name)
        with self._lock:
            self._check_room("This upload", sum(len(each.content) for each in uploads))
            self._batches += 1
            self.unopened = (*self.unopened, UploadBatch(list(named.values()), self._batches))

    def release(self, batch: UploadBatch) -> None:
        with self._lock:
            self.unopened = tuple(each for each in self.unopened if each is not batch)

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
        waiting = (upload for batch in self.unopened for upload in batch.uploads)
        files = sum(len(each.content) for each in (*self.files.values(), *waiting))
        files += sum(each.size for each in self.attachments)
        files += sum(MAP_BYTES * each.maps.belief.size for each in self.predictions.values())
        return files + sum(volume.values.nbytes for volume in self.volumes.values())
