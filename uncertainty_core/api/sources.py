"""The files that a result was made from, which its exports must not overwrite."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from uncertainty_core.errors import InputError
from uncertainty_core.files import real, same_file
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import ImageSource, decode_image, read_for_model
from uncertainty_core.inputs.volumes.read import read_volume


@dataclass(frozen=True)
class Sources:
    """An image that was read beforehand has no path, and is known by its digest."""

    paths: tuple[Path, ...] = ()
    digests: tuple[str, ...] = ()

    @classmethod
    def of(cls, sources: Iterable[ImageSource], images: Iterable[Image]) -> Self:
        paths, digests = [], []
        for source, image in zip(sources, images, strict=True):
            name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "")
            if name and isinstance(name, str | os.PathLike):
                paths.append(real(Path(name).expanduser()))
            else:
                digests.append(image.digest)
        return cls(tuple(paths), tuple(digests))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        paths = (path for part in parts for path in part.paths)
        return cls(tuple(paths), tuple(digest for part in parts for digest in part.digests))

    def check_spared(self, path: Path) -> None:
        if any(same_file(path, each) for each in self.paths) or self._are_in(path):
            raise InputError(f"{path} is what this result was made from. Choose another name.")

    def _are_in(self, path: Path) -> bool:
        try:
            if not (self.digests and path.is_file()) or _is_figure_archive(path):
                return False
            return any(image.digest in self.digests for image in images_in(path))
        except (InputError, OSError, zipfile.BadZipFile):
            return False


def images_in(path: Path) -> list[Image]:
    """The file as one image, and as a volume's slices: a figure may be of either."""
    file = File.of(path)
    images = []
    if not (file.is_folder or file.kind == "zip"):
        images.append(read_for_model(path))
        if images[0].reduced_from:
            images.append(decode_image(file))
    if file.is_folder or file.kind in ("zip", "dicom", "nifti"):
        images += read_volume(path).slices
    return images


def _is_figure_archive(path: Path) -> bool:
    """Quicker than to search it for a scan."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "plate/layout.json" in archive.namelist()
