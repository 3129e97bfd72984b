"""Public data sets by name, through torchvision. Nothing is downloaded unless asked for."""

import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from uncertainty_core.errors import InputError, reason
from uncertainty_core.files import remove_stale_temporaries, temporary_path, writing_to
from uncertainty_core.inputs.datasets.dataset import Dataset, Item, Split
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.pictures.pages import from_pillow
from uncertainty_core.locations import cache_folder
from uncertainty_core.progress import Progress


@dataclass(frozen=True)
class PublicSet:
    """A torchvision class, the download's size, and the arguments that select each split."""

    title: str
    loader: str
    megabytes: int
    splits: dict[Split, dict[str, Any]]

    def load(self, folder: Path, split: Split, download: bool = False) -> Any:
        import torchvision

        loader = getattr(torchvision.datasets, self.loader)
        return loader(folder, download=download, **self.splits[split])


def _by_flag(**others: str) -> dict[Split, dict[str, Any]]:
    return {"train": {"train": True, **others}, "test": {"train": False, **others}}


def _by_name(*splits: Split) -> dict[Split, dict[str, Any]]:
    return {split: {"split": split} for split in splits}


SOURCES = {
    "mnist": PublicSet("MNIST", "MNIST", 12, _by_flag()),
    "fashion-mnist": PublicSet("Fashion-MNIST", "FashionMNIST", 31, _by_flag()),
    "kmnist": PublicSet("KMNIST", "KMNIST", 21, _by_flag()),
    "emnist": PublicSet("EMNIST letters", "EMNIST", 562, _by_flag(split="letters")),
    "cifar10": PublicSet("CIFAR-10", "CIFAR10", 170, _by_flag()),
    "cifar100": PublicSet("CIFAR-100", "CIFAR100", 169, _by_flag()),
    "svhn": PublicSet("SVHN", "SVHN", 246, _by_name("train", "test")),
    "imagenette": PublicSet(
        "Imagenette",
        "Imagenette",
        342,
        {"train": {"split": "train", "size": "320px"}, "test": {"split": "val", "size": "320px"}},
    ),
    "flowers102": PublicSet("Flowers-102", "Flowers102", 345, _by_name("train", "val", "test")),
}


def source_name(text: str) -> str | None:
    """The key in ``SOURCES`` that ``text`` spells, give or take case and hyphens."""
    plain = text.lower().replace("-", "").replace("_", "")
    return next((name for name in SOURCES if name.replace("-", "") == plain), None)


def is_downloaded(name: str) -> bool:
    return _folder(name).is_dir()


def download(name: str, progress: Progress) -> None:
    """Fetch a set into the user's cache. Only a complete download is kept."""
    source, folder = SOURCES[name], _folder(name)
    remove_stale_temporaries(folder)
    scratch = temporary_path(folder)
    with writing_to(folder):
        scratch.mkdir(parents=True)

    errors: list[Exception] = []

    def fetch() -> None:
        try:
            for split in source.splits:
                source.load(scratch, split, download=True)
            if not folder.exists():
                scratch.rename(folder)
        except Exception as error:  # from the network, the checksum, the archive or the disk
            errors.append(error)
        shutil.rmtree(scratch, ignore_errors=True)

    # torchvision has no progress hook, so watch the folder grow. Ctrl-C must not wait for it.
    worker = threading.Thread(target=fetch, daemon=True)
    worker.start()
    try:
        while worker.is_alive():
            done = _size(scratch) / 1e6 / source.megabytes
            progress(f"Downloading {source.title}", min(done, 0.99))
            worker.join(0.25)
    except KeyboardInterrupt:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    if errors:
        raise InputError(
            f"{source.title} could not be downloaded: this computer is offline, the download was "
            f"cut off, or the disk is full ({reason(errors[0])}). "
            "Try again, or give the path of a copy."
        ) from errors[0]
    progress(f"Downloading {source.title}", 1)


def named_dataset(name: str) -> Dataset:
    """A set that has been downloaded."""
    source = SOURCES[name]
    if not is_downloaded(name):
        raise InputError(
            f"{source.title} is not on this computer. Add --download to fetch it "
            f"({source.megabytes} MB), or give the path of a copy."
        )
    items = []
    for split in source.splits:
        try:
            part = source.load(_folder(name), split)
        except Exception as error:
            raise InputError(
                f"The copy of {source.title} is damaged. "
                f"Delete {_folder(name)} and download it again."
            ) from error
        for index, label in enumerate(_labels(part)):
            read = partial(_read, part, index, name == "emnist")
            items.append(Item(f"{split}/{index}", read, label, split=split))
    return Dataset(source.title, tuple(items))


def _labels(part: Any) -> list[str]:
    """Class names without decoding any image. Each set keeps them in a different place."""
    if hasattr(part, "wnids"):
        return [part.wnids[label] for _, label in part._samples]
    targets = next(
        getattr(part, key) for key in ("targets", "labels", "_labels") if hasattr(part, key)
    )
    names = getattr(part, "classes", None)
    return [
        names[label].split(" - ")[0] if names else str(label)  # MNIST's are like "0 - zero"
        for label in np.asarray(targets).tolist()
    ]


def _read(part: Any, index: int, transposed: bool) -> Image:
    try:
        picture = part[index][0]
    except OSError as error:
        raise InputError(f"Image {index} is damaged. Download the set again.") from error
    if transposed:
        picture = picture.transpose(PIL.Image.Transpose.TRANSPOSE)
    return from_pillow(picture, f"Image {index}")


def _folder(name: str) -> Path:
    return cache_folder() / "datasets" / name


def _size(folder: Path) -> int:
    with suppress(OSError):  # files come and go while the archive is unpacked
        return sum(path.stat().st_size for path in folder.rglob("*"))
    return 0
