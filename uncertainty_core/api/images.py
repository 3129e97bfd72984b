"""The images that a program passes: one or many, as they are seen or as a network takes them."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.arrays import from_normalised
from uncertainty_core.inputs.datasets.memory import Reader, examples
from uncertainty_core.inputs.read import read_for_model
from uncertainty_core.networks.preprocessing import Preprocessing


def several(images: Any) -> Iterator[Any]:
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


def reader_for(preprocessing: Preprocessing, preprocessed: bool) -> Reader:
    if not preprocessed:
        return read_for_model
    return partial(from_normalised, **preprocessing.model_dump(include={"mean", "std", "bgr"}))
