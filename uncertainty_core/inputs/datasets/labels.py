"""One spelling for each class and subject of a data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from uncertainty_core.errors import counted, some, warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.spelling import (
    canonical_spellings,
    means_missing,
    normalised_label,
    tidy,
    whole_number,
)


def merged_labels(data: Dataset, typed: bool = False) -> Dataset:
    """``data`` with the spellings of each label, and of each subject, merged and named.

    Args:
        typed: Whether a person wrote each label. Otherwise two that stand side by side are meant
            to differ, as ImageNet's Cardigan, a dog, does from its cardigan.
    """
    labels = [item.label for item in data.items if item.label is not None]
    names = canonical_spellings(labels, () if typed else _side_by_side(data))
    subjects = merged_subjects(data.name, [item.subject for item in data.items if item.subject])
    _name_changes(data.name, "label", labels, names)
    _name_doubts(data.name, Counter(names[label] for label in labels))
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
    _name_changes(name, "subject", subjects, merged)
    if blanks := [each for each in usual if means_missing(each)]:
        warn(f"{name} has the subject {some(blanks)}, which is taken as one person.")
    return merged


def _side_by_side(data: Dataset) -> set[str]:
    given = {(item.split, item.label) for item in data.items if item.label}
    spelt = {(split, whole_number(tidy(label))) for split, label in given}
    counts = Counter((split, normalised_label(label)) for split, label in spelt)
    return {key for (_, key), count in counts.items() if count > 1}


def _name_changes(name: str, kind: str, given: Sequence[str], usual: Mapping[str, str]) -> None:
    changed = Counter(each for each in given if usual[each] != each)
    if changed:
        pairs = (
            # Spellings that look alike can only be told apart by their escapes.
            f"{ascii(old) if tidy(old) != old else repr(old)} as {usual[old]!r} ({count:,})"
            for old, count in changed.items()
        )
        warn(f"Respelt {counted(changed.total(), kind)} of {name}: took {some(pairs)}.")


def _name_doubts(name: str, counts: Counter[str]) -> None:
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
