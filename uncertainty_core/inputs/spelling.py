"""Labels and ids that differ only in how they were typed or stored."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_AS_FLOAT = re.compile(r"[+-]?[0-9]+[.,]0+")
_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+?)(?:[.,]0+)?")
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-"}


def normalise_text(text: str) -> str:
    """As it looks: composed accents, single spaces, and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def whole_number(text: str) -> str:
    """A table with a blank cell stores 3 as 3.0. Any other text stays as it is."""
    return re.split("[.,]", text)[0] if _AS_FLOAT.fullmatch(text) else text


@lru_cache(2**16)  # a label is compared with every class of a model
def normalised_label(label: str) -> str:
    """The same for all spellings of a label."""
    text = normalise_text(normalise_text(label).replace("_", " ").casefold())
    number = _WHOLE.fullmatch(text)
    return f"{number[1] or ''}{number[2]}" if number else text


def means_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def canonical_spellings(labels: Iterable[str], apart: Collection[str] = ()) -> dict[str, str]:
    """For each label, the commonest of its spellings.

    Case alone tells labels of one or two letters apart, as in an alphabet or a genotype,
    and those whose key is in ``apart``.
    """
    counts = Counter(labels)
    only_whole = all(_WHOLE.fullmatch(normalise_text(label)) for label in counts)
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        key = normalised_label(label)
        as_spelt = key in apart or (key.isalpha() and len(key) <= 2)
        alike[whole_number(normalise_text(label)) if as_spelt else key].append(label)
    usual: dict[str, str] = {}
    for spellings in alike.values():
        name = normalise_text(spellings[0]) or spellings[0]
        if only_whole or len(spellings) > 1:  # beside 1.5, a lone 1.0 is spelt as it should be
            name = whole_number(name)
        usual |= dict.fromkeys(spellings, name)
    return usual
