"""A list of images that are read only when needed, with one spelling of each label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.spelling import (
    canonical_spellings,
    means_missing,
    normalise_text,
    normalised_label,
    whole_number,
)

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
    """One image of a set. ``name`` is its path within the set, or its index.

    A volume's slice can also be read with all but the head made black, by ``read_head``.
    """

    name: str
    read: Callable[[], Image]
    label: str | None = None
    subject: str | None = None
    split: Split | None = None
    read_head: Callable[[], Image] | None = None

    def reader(self, as_head: bool) -> Callable[[], Image]:
        return self.read_head if as_head and self.read_head else self.read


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

    def sampled_digest(self) -> str:
        """Tells sets apart without reading them whole."""
        sample = self.spread(16).images(skip=lambda _: None)
        return " ".join([str(len(self)), *(image.digest for _, image in sample)])

    def part(self, split: Split | None) -> Self:
        return self.of(item for item in self.items if item.split == split)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With classes renamed; classes that get the same name are merged."""
        names = {
            self._class_named(old): self._class_named(new, exactly=True)
            for old, new in names.items()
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

    def _class_named(self, name: str, exactly: bool = False) -> str:
        """The class that ``name`` means. ``exactly`` leaves a change of case as it is asked for."""
        key = normalise_text if exactly else normalised_label
        alike = [label for label in self.classes if key(label) == key(name)]
        return alike[0] if len(alike) == 1 else name

    def images(
        self, skip: Callable[[str], None] | None = None, as_heads: bool = False
    ) -> Iterator[tuple[Item, Image]]:
        """Read the images one by one. An unreadable one is named to ``skip``, or in a warning."""
        for item in self.items:
            try:
                image = item.reader(as_heads)()
            except InputError as error:
                (skip or warn)(f"Skipped: {error}")
            else:
                yield item, image


def merged_labels(data: Dataset, typed: bool = False) -> Dataset:
    """``data`` with the spellings of each label, and of each subject, merged and named.

    Args:
        typed: Whether a person wrote each label. Otherwise two that stand side by side are meant
            to differ, as ImageNet's Cardigan, a dog, does from its cardigan.
    """
    labels = [item.label for item in data.items if item.label is not None]
    names = canonical_spellings(labels, () if typed else _side_by_side(data))
    subjects = merged_subjects(data.name, [item.subject for item in data.items if item.subject])
    _warn_of_changes(data.name, "label", labels, names)
    _warn_of_lookalikes(data.name, Counter(names[label] for label in labels))
    if all(old == new for old, new in (*names.items(), *subjects.items())):
        return data
    items = (
        replace(item, label=names.get(item.label or ""), subject=subjects.get(item.subject or ""))
        for item in data.items
    )
    if not data.order and all(map(str.isdecimal, names.values())):
        return data.of(items)
    # A user's network has its outputs in the order of the names as they were stored.
    commonest = {names[old]: old for old, _ in reversed(Counter(labels).most_common())}
    order = [names[old] for old in data.classes if commonest[names[old]] == old]
    return replace(data.of(items), order=tuple(order))


def merged_subjects(name: str, subjects: Sequence[str]) -> dict[str, str]:
    """Two spellings of a subject would put one person on both sides of a split."""
    usual = canonical_spellings(subjects)
    spellings = Counter(usual.values())
    merged = {old: new if spellings[new] > 1 else old for old, new in usual.items()}
    _warn_of_changes(name, "subject", subjects, merged)
    if blanks := [each for each in usual if means_missing(each)]:
        warn(f"{name} has the subject {some(blanks)}, which is taken as one person.")
    return merged


def _side_by_side(data: Dataset) -> set[str]:
    given = {(item.split, item.label) for item in data.items if item.label}
    spelt = {(split, whole_number(normalise_text(label))) for split, label in given}
    counts = Counter((split, normalised_label(label)) for split, label in spelt)
    return {key for (_, key), count in counts.items() if count > 1}


def _warn_of_changes(name: str, kind: str, given: Sequence[str], usual: Mapping[str, str]) -> None:
    changed = Counter(each for each in given if usual[each] != each)
    if changed:
        # Spellings that look alike can only be told apart by their escapes.
        shown = {old: repr(old) if normalise_text(old) == old else ascii(old) for old in changed}
        pairs = (f"{shown[old]} as {usual[old]!r} ({count:,})" for old, count in changed.items())
        warn(f"Respelt {counted(changed.total(), kind)} of {name}: took {some(pairs)}.")


def _warn_of_lookalikes(name: str, counts: Counter[str]) -> None:
    keys = Counter(map(normalised_label, counts))
    if twins := sorted(
        (label for label in counts if keys[normalised_label(label)] > 1), key=normalised_label
    ):
        warn(
            f"The labels {some(twins)} of {name} look alike, but are kept apart. "
            "If they are the same, merge them with --rename OLD=NEW."
        )
    if blanks := [f'"{label}" ({counts[label]:,})' for label in counts if means_missing(label)]:
        warn(f"{name} has the label {some(blanks)}. If that means none, leave it blank.")
