"""What files' names declare: which pictures are one series, and which files are masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

_MASK = re.compile(r"(?<![a-z])(masks?|segs?|segmentations?|labels?|outlines?|gt|roi)(?![a-z])")
_SUFFIX = re.compile(r"(\.[a-z][a-z0-9]{1,3})?(\.gz)?$", re.IGNORECASE)


def stem_of(name: str) -> str:
    return _SUFFIX.sub("", PurePosixPath(name).name, count=1)


def names_a_mask(name: str) -> bool:
    """By its own name, or by its folder's if that says nothing else."""
    folder = PurePosixPath(name).parent.name.lower()
    return bool(_MASK.search(stem_of(name).lower()) or _MASK.fullmatch(folder))


def is_mask_of(mask: str, scan: str) -> bool:
    """Whether the scan's name starts as the mask's does, as 7_flair does for 7_seg."""
    prefix = _MASK.split(stem_of(mask).lower())[0].rstrip("_-. ")
    return bool(re.match(rf"{re.escape(prefix)}(?![a-z0-9])", stem_of(scan).lower())) or not prefix


def case_of(scan: str) -> tuple[str, int]:
    """nnU-Net's name of a case, and the channel: liver_7 and 0 for liver_7_0000.nii.gz."""
    found = re.fullmatch(r"(.+)_([0-9]{4})", stem := stem_of(scan))
    return (found[1], int(found[2])) if found else (stem, 0)


def series_keys(names: Sequence[str]) -> list[object]:
    """Equal for the pictures of one series: their names differ in one number, the slice's.

    If several numbers change from each picture to the next, their letters alone decide.
    """
    stems = [stem_of(name).casefold() for name in names]
    letters = [re.sub(r"[\W\d_]+", "", stem) for stem in stems]
    alike = defaultdict(list)
    for index, each in enumerate(letters):
        alike[each].append(index)
    keys: list[object] = list(letters)
    for word, indices in alike.items():
        numbers = [[int(x) for x in re.findall("[0-9]{1,40}", stems[i])] for i in indices]
        if len({len(each) for each in numbers}) > 1 or not numbers[0]:
            continue
        choices = [[(*x[:at], *x[at + 1 :]) for x in numbers] for at in range(len(numbers[0]))]
        others = min(reversed(choices), key=lambda rest: len(set(rest)))
        if 2 * len(set(others)) <= len(indices):
            for index, rest in zip(indices, others, strict=True):
                keys[index] = word, rest
    return keys
