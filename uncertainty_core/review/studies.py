"""Series into studies, and studies into patients: second opinions, and the change in size."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.review.case import Case

SECOND_OPINIONS = "Second opinions"
_PLACEHOLDER = re.compile(
    r"anon|unknown|removed|redacted|de-?id|no.?name|^(none|patient|[\W_0x]*)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Filing:
    """Whose a series is, and of which study. No export holds any of this."""

    patient: str
    study: str
    when: str = ""

    @classmethod
    def of(cls, volume: Volume, key: str) -> Self:
        """By the headers. Anonymisers give many people one id, so two studies need a birth date."""
        tags = volume._origin.identifiers if volume._origin else {}
        who = [tags.get(x, "") for x in ("PatientID", "PatientName", "PatientBirthDate")]
        uid, date = tags.get("StudyInstanceUID", ""), tags.get("StudyDate", "")
        study = _opaque(uid, date, *who) if uid.count(".") > 2 else key
        is_named = (
            not any(map(_PLACEHOLDER.search, who)) and tags.get("PatientIdentityRemoved") != "YES"
        )
        patient = _opaque(*who, tags.get("IssuerOfPatientID", "")) if is_named else study
        return cls(patient, study, date + tags.get("StudyTime", "") if date.isdigit() else "")

    def followed_by(self, study: str) -> Self:
        """A later study of the same patient."""
        return replace(self, study=study, when=f"{self.when}+")


def _opaque(*facts: str) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def by_patient(filings: Mapping[str, Filing]) -> list[list[list[str]]]:
    """The keys, by patient and then by study, the earliest first."""
    patients: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, filing in filings.items():
        patients[filing.patient][filing.study].append(key)
    return [
        sorted(own.values(), key=lambda keys: filings[keys[0]].when) for own in patients.values()
    ]


def as_study(series: Mapping[str, Case], earlier: Case | None = None) -> dict[str, Case]:
    """The one that answers first, each with what the others say. Averaging would blur outlines."""
    keys = sorted(series, key=lambda key: _fitness(series[key]))
    best, *others = (series[key] for key in keys)
    opinions = " ".join(f"{said_by(each)}." for each in others)
    change = _change(earlier, best) if earlier else ""
    led = replace(
        best, second_opinions=opinions and f"{SECOND_OPINIONS}: {opinions}", change=change
    )
    about = f"This series is a second opinion. The study's answer: {said_by(best)}."
    seconds = (replace(_referred(each, best), second_opinions=about) for each in others)
    return dict(zip(keys, [led, *seconds], strict=True))


def _referred(case: Case, best: Case) -> Case:
    """A series with no answer is not told to add the one that is here."""
    if not (why := case.reading.no_answer) or best.reading.has_no_answer:
        return case
    why = replace(why, step=f"Go by the same study's {series_name(best)}.")
    return replace(case, reading=replace(case.reading, no_answer=why))


def _fitness(case: Case) -> tuple[bool, bool, bool, bool, float]:
    """Among equals, a finding goes before an all-clear."""
    reading = case.outlined
    if reading is None:
        return case.reading.has_no_answer, False, False, False, case.reading.doubt
    flaws = reading.has_no_answer, reading.is_partial, not reading.is_best_sequence
    return *flaws, not reading.lesions, reading.doubt


def series_name(case: Case) -> str:
    sequence = case.outlined.sequence if case.outlined else ""
    return f"{sequence or 'series'} {case.code}"


def said_by(case: Case) -> str:
    answer = "no answer" if case.reading.has_no_answer else case.reading.status()
    return f"{series_name(case)}, {answer}"


def _change(earlier: Case, later: Case) -> str:
    """Whether the two studies' ranges of size lie apart."""
    first, second, since = (
        earlier.outlined,
        later.outlined,
        f"the earlier study ({series_name(earlier)})",
    )
    if not (first and second) or first.classes != second.classes:
        return ""
    obstacles = {
        "one has no answer": first.has_no_answer or second.has_no_answer,
        "one covers only part of the brain": first.is_partial or second.is_partial,
        "the spacing of one is unknown": not (first.unit.name == second.unit.name == "ml"),
    }
    if why := next((why for why, holds in obstacles.items() if holds), ""):
        return f"The size cannot be compared with {since}: {why}."
    said = []
    for label in dict.fromkeys([*first.labels, *second.labels]):
        grew = second.size("sure", label) > first.size("possible", label)
        shrank = second.size("possible", label) < first.size("sure", label)
        verdict = "The change is within the doubt."
        if grew or shrank:
            verdict = f"The {'growth' if grew else 'shrinkage'} is larger than the doubt."
        sizes = f"from {first.size_range(label)} to {second.size_range(label)}"
        said.append(f"Since {since}, “{label}” went {sizes}. {verdict}")
    if said and first.sequence != second.sequence:
        said.append("The sequences differ, which alone can change a size.")
    return " ".join(said) or f"None was seen in {since} either."
