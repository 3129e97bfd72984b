"""A list of images that are read only when needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from uncertainty_core.errors import InputError, warn
from uncertainty_core.errors import some as some
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.spelling import normalised_label, tidy

Split = Literal["train", "val", "test"]

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "calibration": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True, slots=True)
class Item:
    """One image of a set. ``name`` is its path within the set, or its index."""

    name: str
    read: Callable[[], Image]
    label: str | None = None
    subject: str | None = None
    split: Split | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Items under a name that is safe to show and to store: never a full path.

    ``order`` fixes the order of the classes, which must survive renaming: a user's network has
    an output for each, by position. ``notes`` say what reading left out, merged or renamed, and
    ``label_advice`` how to give this form of set its labels.
    """

    name: str
    items: tuple[Item, ...]
    order: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    label_advice: str = "Put each class's images in a folder named after it."

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The labels that occur. Unless ordered, numbers sort as such and names as text."""
        labels = sorted({item.label for item in self.items if item.label is not None})
        if self.order:
            return tuple(sorted(labels, key=self.order.index))
        are_numbers = all(label.isdecimal() and len(label) < 100 for label in labels)
        return tuple(sorted(labels, key=int) if are_numbers else labels)

    @property
    def has_subjects(self) -> bool:
        return any(item.subject is not None for item in self.items)

    def of(self, items: Iterable[Item]) -> Self:
        """A set of the same name with other items."""
        return replace(self, items=tuple(items))

    def spread(self, most: int) -> Self:
        """At most that many items, evenly spaced. A set of fewer stays whole."""
        return self.of(self.items[:: len(self) // most + 1])

    def part(self, split: Split | None) -> Self:
        return self.of(item for item in self.items if item.split == split)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With classes renamed; classes that get the same name are merged."""
        names = {
            self._spelt_here(old): self._spelt_here(new, exactly=True) for old, new in names.items()
        }
        unknown = [name for name in names if name not in self.classes]
        if unknown:
            raise InputError(
                f'{self.name} has no class "{unknown[0]}" to rename. '
                f"Its classes are {some(self.classes)}."
            )
        items = (
            replace(item, label=names[str(item.label)]) if item.label in names else item
            for item in self.items
        )
        order = tuple(names.get(label, label) for label in self.classes)
        return replace(self, items=tuple(items), order=order)

    def _spelt_here(self, name: str, exactly: bool = False) -> str:
        """The class that ``name`` means. ``exactly`` leaves a change of case as it is asked for."""
        key = tidy if exactly else normalised_label
        alike = [label for label in self.classes if key(label) == key(name)]
        return alike[0] if len(alike) == 1 else name

    def images(self, skip: Callable[[str], None] | None = None) -> Iterator[tuple[Item, Image]]:
        """Read the images one by one. An unreadable one is named to ``skip``, or in a warning."""
        for item in self.items:
            try:
                image = item.read()
            except InputError as error:
                (skip or warn)(f"Skipped: {error}")
            else:
                yield item, image
