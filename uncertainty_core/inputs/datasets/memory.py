"""Images and labels that a program holds: arrays, tensors, lists, a Dataset or a DataLoader."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uncertainty_core.errors import InputError, reason, some, warn
from uncertainty_core.inputs.arrays import IF_NORMALISED, as_array
from uncertainty_core.inputs.datasets.arrays import array_items
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import read_image

NAME = "images given in Python"
IMAGE_KEYS = ("pixel_values", "image", "images", "img", "x", "input", "inputs")
LABEL_KEYS = ("label", "labels", "target", "targets", "y")

Reader = Callable[[Any], Image]


def memory_dataset(source: Any, read: Reader | None = None) -> Dataset:
    """``read`` takes the place of ``read_image``."""
    try:
        if isinstance(source, tuple) and len(source) == 2 and np.ndim(source[1]) >= 1:
            if hasattr(source[0], "ndim") and not read and not _is_mask(source[1][0]):
                images, labels = map(as_array, source)
                _refuse_normalised(images)
                return Dataset(NAME, tuple(array_items(images, labels, None, "The data")))
            source = zip(*source, strict=True)
        classes, items = _class_names(source), []
        for index, (image, label) in enumerate(examples(source)):
            if index == 0 and not read:
                _refuse_normalised(image)
            if index == 0 and _is_mask(label):
                warn("The data's labels are masks, which are not used here.")
            name = None if _is_mask(label) else _text(label, classes)
            items.append(Item(str(index), partial(read or read_image, image), name))
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, IndexError) as error:
        raise InputError(
            f"The data cannot be read ({reason(error)}). Pass a path, a Dataset, a DataLoader, "
            "arrays (images, labels), or a list of images or of (image, label) pairs."
        ) from error
    if read and items:
        items[0].read()  # a wrong mean or std would otherwise be reported once for each image
    data = Dataset(NAME, tuple(items), label_advice="Pass (image, label) pairs.")
    return replace(data, order=tuple(classes)) if set(data.classes) <= set(classes) else data


def examples(source: Any) -> Iterator[tuple[Any, Any]]:
    """Each image with its label or ``None``, from single ones or from batches."""
    is_loader = getattr(source, "batch_sampler", None) is not None
    if not isinstance(source, Iterable) and hasattr(source, "__len__"):
        source = map(source.__getitem__, range(len(source)))  # it may never raise IndexError
    for each in source:
        image, label = _parts(each)
        if is_loader or getattr(image, "ndim", 0) == 4:
            labels = [None] * len(image) if label is None else label if np.ndim(label) else [label]
            yield from zip(image, labels, strict=True)
        else:
            yield image, label


def _parts(example: Any) -> tuple[Any, Any]:
    if isinstance(example, tuple | list):
        return example[0], example[1] if example[1:] else None
    if not isinstance(example, Mapping):
        return example, None
    image, label = (
        next((example[key] for key in keys if key in example), None)
        for keys in (IMAGE_KEYS, LABEL_KEYS)
    )
    if image is None:
        raise InputError(
            f"The data holds {some(map(str, example))}, and no images under a known key. "
            'Put them under "image", and labels under "label".'
        )
    return image, label


def _refuse_normalised(values: Any) -> None:
    array = as_array(values) if hasattr(values, "ndim") else np.empty(0)
    if array.dtype.kind == "f" and array.size and array.min() < -0.01:
        raise InputError(f"The images hold negative values. Scale them to [0, 1]. {IF_NORMALISED}")


def _class_names(source: Any) -> list[str]:
    """torchvision's sets number their classes. A DataLoader or a Subset holds such a set."""
    while not hasattr(source, "classes") and hasattr(source, "dataset"):
        source = source.dataset
    return [str(name) for name in getattr(source, "classes", ())]


def _is_mask(label: Any) -> bool:
    return sum(side > 1 for side in np.shape(label)) > 1


def _text(label: Any, classes: list[str]) -> str | None:
    value = label.item() if hasattr(label, "item") else label
    if isinstance(value, float):
        value = None if np.isnan(value) else int(value) if value.is_integer() else value
    name = classes[value] if classes and isinstance(value, int) else value
    return None if name is None else str(name) or None


def iter_images(images: Any) -> Iterator[Any]:
    """One by one, from a list, a batch, a Dataset or a DataLoader. Labels are passed over."""
    one_array = getattr(images, "ndim", None) == 2
    can_be_listed = isinstance(images, Iterable) or hasattr(images, "__getitem__")
    if one_array or isinstance(images, str | bytes) or not can_be_listed:
        raise InputError(
            "Several images are expected. Put a single one in a list; for a folder, pass "
            "sorted(Path(folder).iterdir())."
        )
    if isinstance(images, tuple) and [getattr(x, "ndim", 0) for x in images] == [4, 1]:
        images = images[0]
    return (image for image, _ in examples(images))
