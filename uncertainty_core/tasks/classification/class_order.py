"""Which output of a user's network means which class."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from torch import nn

from uncertainty_core.errors import InputError, some, warn
from uncertainty_core.hub.class_names import IMAGENET_CLASSES, ClassNames, imagenet_names, names_of
from uncertainty_core.inputs.datasets.dataset import Dataset


def name_outputs(
    network: nn.Module, outputs: int, given: Sequence[str] | None, data: Dataset | None
) -> ClassNames:
    """The user's word first, then the data's classes, the network's own names, or numbers."""
    labels = data.classes if data else ()
    if given is not None:
        names = ClassNames(tuple(given))
    elif data and outputs in (len(labels), len(data.order)):
        own = names_of(network, outputs)
        in_data = tuple(data.order) if len(data.order) == outputs else labels
        names = own if own and set(labels) <= {*own.classes, *own.aliases} else ClassNames(in_data)
    else:
        names = names_of(network, outputs) or _guessed(outputs, labels)
    if not outputs == len(names.classes) == len(set(names.classes)):
        raise InputError(
            f"The network has {outputs} outputs, but there are {len(set(names.classes))} "
            "distinct classes. Pass classes=, one name per output."
        )
    are_indices = _are_indices(labels, outputs) and not set(labels) & set(names.classes)
    if data and are_indices and not _are_files(data):
        return ClassNames(names.classes, names.aliases | {x: names.classes[int(x)] for x in labels})
    return names


def possible_orders(classes: Sequence[str]) -> list[tuple[str, ...]]:
    """Numbered classes go 0, 1, 2 here; torchvision's ImageFolder makes that 0, 1, 10, 11, 2."""
    are_numbers = all(map(str.isdecimal, classes))
    return list(dict.fromkeys([tuple(classes), tuple(sorted(classes) if are_numbers else classes)]))


def order_by_answers(
    classes: Sequence[str], data: Dataset, answers: Sequence[int]
) -> tuple[str, ...]:
    """The order of ``classes`` in which the ``answers`` for ``data`` are right more often."""
    orders = possible_orders(classes)
    hits = [
        np.mean([order[k] == item.label for k, item in zip(answers, data.items, strict=True)])
        for order in orders
    ]
    best = int(hits[1] > hits[0] * (1 if _are_files(data) else 2))
    if best or _are_files(data):
        warn(
            f"The network's outputs are taken in the order {some(orders[best], 4)}, in which it "
            f"gets {hits[best]:.0%} of the labels right, against {hits[1 - best]:.0%} in the "
            f"order {some(orders[1 - best], 4)}. Pass classes= to say which it is."
        )
    return orders[best]


def _guessed(outputs: int, labels: Sequence[str]) -> ClassNames:
    if outputs == IMAGENET_CLASSES:
        warn("The network's 1,000 outputs are taken for ImageNet's classes. If not, pass classes=.")
        return imagenet_names()
    if len(labels) > 1 and not _are_indices(labels, outputs):
        return ClassNames(tuple(labels))  # too few or too many, which the caller says
    return ClassNames(tuple(map(str, range(outputs))))


def _are_indices(labels: Sequence[str], outputs: int) -> bool:
    return set(labels) <= set(map(str, range(outputs)))


def _are_files(data: Dataset) -> bool:
    """An array's labels are indices for sure. A folder's names may only look like them."""
    return bool(PurePath(data.items[0].name).suffix)
