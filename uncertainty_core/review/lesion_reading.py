"""What a lesion model makes of a volume: is there a finding, how large, and where to look twice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import some
from uncertainty_core.review.places import Doubt, gaps, most_vacuous, on_slices, side_of
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.units import Unit
from uncertainty_core.tasks.segmentation.model import LesionMaps
from uncertainty_core.tasks.segmentation.outlines import (
    LEVELS,
    LIKELY,
    POSSIBLE,
    SURE,
    Finding,
    Outline,
    Part,
    finding_of,
)

OUTLINES = {"Outline": LIKELY, "Sure outline": SURE, "Possible outline": POSSIBLE}
SIZES = {"size": "size", "sure_size": "sure", "possible_size": "possible"}
MOST_DOUBTS = 4
FAINT_SHARE = 0.5  # of the size at which a second lesion counts; less is not worth a look
PART_OF_BRAIN = "The series covers only part of the brain."


@dataclass(frozen=True, eq=False)
class LesionReading(Reading):
    """Its ``slices`` have the column ``lesion`` too.

    Attributes:
        outlines: For each class but the first. With no answer, they and the belief are empty.
        of_interest: The slices on which a doubt matters: in a head, not the scalp or the neck.
        has_sides: Whether the patient's left and right are known.
        is_best_sequence: Whether ``sequence`` is the one that the model reads best.
    """

    unknown: ClassVar[str] = "Unknown tissue"
    not_seen: ClassVar[str] = (
        "That does not mean healthy: the model knows only the lesions that it was trained on."
    )

    maps: LesionMaps
    outlines: tuple[Outline, ...]
    unit: Unit
    of_interest: NDArray[np.bool_]
    is_head: bool = False
    has_sides: bool = False
    is_partial: bool = False
    sequence: str = ""
    is_best_sequence: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray(self.slices["accepted"].to_numpy() & (not self.has_no_answer))

    @cached_property
    def areas(self) -> dict[float, NDArray[np.int64]]:
        """By the level of its outline, each slice's pixels inside it."""
        return {x: np.sum([each.areas[x] for each in self.outlines], 0) for x in LEVELS}

    @cached_property
    def lesions(self) -> list[Part]:
        """The largest first."""
        return sorted((x for each in self.outlines for x in each.lesions), key=lambda x: -x.size)

    @cached_property
    def doubts(self) -> list[Doubt]:
        return [] if self.has_no_answer else list(islice(self._doubts(), MOST_DOUBTS))

    def _doubts(self) -> Iterator[Doubt]:
        """The most serious first."""
        band, unanswered = self.areas[POSSIBLE] - self.areas[SURE], ~self.answered
        unanswered &= self.slices["in_range"].to_numpy() & self.of_interest
        if main := next((each for each in self.lesions if each.is_sure), None):
            index = max(main.slices, key=lambda index: band[index])
            if band[index]:
                words = f"The least sure border, on slice {index + 1}"
                yield Doubt(index, "dissonance", words, main.centre)
        yield from (self._perhaps(each) for each in self.lesions[:MOST_DOUBTS] if not each.is_sure)
        if place := most_vacuous(self.maps, self.of_interest, self.is_head):
            yield Doubt(place[0], "vacuity", f"{self.unknown} on slice {place[0] + 1}", place[1])
        for outline in self.outlines:
            for part in outline.parts:
                is_faint = not part.size and part.possible > FAINT_SHARE * outline.least_apart
                if is_faint and self.of_interest[part.widest]:
                    yield self._perhaps(part)
        yield from islice(gaps(self.answered, unanswered), 1)

    def _perhaps(self, part: Part) -> Doubt:
        what = "a lesion" if part.label == "lesion" else f"“{part.label}”"
        return Doubt(part.widest, "dissonance", f"Perhaps {what} {self.where(part)}", part.centre)

    @property
    def opening(self) -> Doubt:
        """Where a review starts: on the finding, on a doubt, or in the middle of the brain."""
        if self.lesions:
            main = max(self.lesions, key=lambda each: each.is_sure)
            return Doubt(main.widest, "dissonance", "", main.centre)
        inside = np.flatnonzero(self.of_interest if self.of_interest.any() else ~self.of_interest)
        usual = Doubt(
            int(inside[len(inside) // 2]), "vacuity" if self.no_answer else "dissonance", ""
        )
        return next(iter(self.doubts), usual)

    def where(self, part: Part) -> str:
        side = [side_of(part.centre[1], self.maps.crop)] if self.has_sides else []
        slices = [f"on {on_slices(part.slices)}"] if len(self.slices) > 1 else []
        return ", ".join(side + slices) or "on this slice"

    @property
    def finding(self) -> Finding:
        return "no answer" if self.has_no_answer else finding_of(self.lesions)

    @property
    def answer(self) -> tuple[str, float] | None:
        if self.has_no_answer:
            return None
        peak = float(self.maps.by_slice.max())
        if not self.lesions:
            return self.classes[0], 1 - peak
        main = max(self.lesions, key=lambda each: each.is_sure)
        return main.label if main.is_sure else f"possible {main.label}", peak

    @property
    def doubt(self) -> float:
        """The share of the possible outline that is not sure."""
        if self.has_no_answer:
            return super().doubt
        possible = self.areas[POSSIBLE].sum()
        return float(1 - self.areas[SURE].sum() / possible) if possible else 0.0

    def size(self, which: str = "size", label: str | None = None) -> float:
        """Of all lesions, or of one class. ``which`` may be "sure" or "possible"."""
        own = (each for each in self.lesions if label in (None, each.label))
        return sum(getattr(each, which) for each in own) * self.unit.per_voxel

    def size_range(self, label: str) -> str:
        if label not in self.labels:
            return "none seen"
        size, sure, possible = (self.unit.spelt(self.size(x, label)) for x in SIZES.values())
        return f"{size} ({sure.removesuffix(f' {self.unit.name}')} to {possible})"

    @property
    def labels(self) -> list[str]:
        """The classes that are seen."""
        return [each.label for each in self.outlines if each.lesions]

    def outline(self, level: float = LIKELY) -> NDArray[np.bool_]:
        """Of all classes together."""
        inside = np.zeros(self.outlines[0].shape, bool)
        for each in self.outlines:
            inside[each.box] |= each.grades > LEVELS.index(level)
        return inside

    def label_map(self) -> NDArray[np.uint8]:
        """Each voxel's class. Where regions overlap, the later one's, as in nnU-Net."""
        labels = np.zeros(self.outlines[0].shape, np.uint8)
        for number, each in enumerate(self.outlines, start=1):
            labels[each.box][each.grades > LEVELS.index(LIKELY)] = number
        return labels

    def exported_outlines(self) -> dict[str, NDArray[Any]]:
        if self.has_no_answer or len(self.outlines) == 1:
            return {} if self.has_no_answer else {x: self.outline(y) for x, y in OUTLINES.items()}
        return {
            f"{number} {each.label[:40]} {title.lower()}": each.at(level)
            for number, each in enumerate(self.outlines, start=1)
            for title, level in OUTLINES.items()
            if each.parts
        }

    def sizes(self) -> dict[str, object]:
        columns: dict[str, object] = {"sequence": self.sequence}
        if self.has_no_answer:
            return columns | dict.fromkeys([*SIZES, "unit"])
        columns |= {name: round(self.size(x), 2) for name, x in SIZES.items()}
        columns["unit"] = self.unit.name
        for label in self.classes[1:] if self.classes[2:] else ():
            columns |= {
                f"{name}_{label}": round(self.size(x, label), 2) for name, x in SIZES.items()
            }
        return columns

    def second_look(self, index: int) -> tuple[str, str]:
        if self.doubts:
            return "Where to look twice", " ".join(f"{each.words}." for each in self.doubts)
        return "The finding" if self.lesions else "The middle slice", self.about_slice(index)

    def by_doubt(self) -> list[int]:
        first = [each.index for each in (self.opening, *self.doubts)]
        return list(dict.fromkeys([*first, *np.flatnonzero(self.slices["in_range"]).tolist()]))

    def status(self) -> str:
        if self.has_no_answer:
            return super().status()
        if self.lesions:
            return f"{self.finding}, {self.unit.spelt(self.size())}"
        return f"none seen{' in part of the brain' if self.is_partial else ''}"

    def headline(self) -> str:
        if self.has_no_answer:
            return super().headline()
        if not self.lesions:
            if self.is_partial:
                return "The model sees no lesion, but the series covers only part of the brain."
            faint = any(each.map == "dissonance" for each in self.doubts)
            return f"The model sees no lesion{', but a place needs a second look' * faint}."
        sure, size = sum(each.is_sure for each in self.lesions), self.unit.spelt(self.size())
        count, kind = (sure, "lesion") if sure else (len(self.lesions), "possible lesion")
        what = f"a {kind}" if count == 1 else f"{count} {kind}s"
        rest = ", in a series that covers only part of the brain" * self.is_partial
        if len(self.lesions) == 1:
            return f"The model sees {what} of about {size}{rest}."
        more = ", and perhaps more" if count < len(self.lesions) else ""
        return f"The model sees {what}{more}: about {size} in all{rest}."

    def summary(self) -> str:
        if self.has_no_answer:
            return super().summary()
        return " ".join([self.about_finding(), self.about_size(), self.familiarity()])

    def finding_title(self) -> str:
        return self.finding.capitalize()

    def about_finding(self) -> str:
        if not self.lesions:
            return self.not_seen
        subject = "The largest" if self.lesions[1:] else "It"
        return f"{subject} lies {self.where(self.lesions[0])}. A finding can be false."

    def about_size(self) -> str:
        if not self.lesions:
            return "Nothing is outlined."
        if self.classes[2:]:
            sizes = [f"{label}: {self.size_range(label)}" for label in self.labels]
            return f"From sure to possible, {some(sizes, 12)}."
        sure, possible = (self.unit.spelt(self.size(x)) for x in ("sure", "possible"))
        if not self.size("sure"):
            return f"Nothing is sure, and up to {possible} is possible."
        return f"From {sure} (sure) to {possible} (possible)."

    def about_slice(self, index: int) -> str:
        if self.slices["in_range"].iloc[index] and not self.answers_for(index):
            if self.areas[LIKELY][index]:
                return f"Slice {index + 1} is unfamiliar, so nothing on it counts as sure."
            vacuity = self.slices["vacuity"].iloc[index]
            return f"Slice {index + 1} gets no answer. Its vacuity is {vacuity:.2f}."
        if not self.answers_for(index):
            return super().about_slice(index)
        seen = [
            f"{'' if each.areas[SURE][index] else 'possible '}{each.label}"
            for each in self.outlines
            if each.areas[POSSIBLE][index]
        ]
        if not seen:
            return f"Slice {index + 1}: none seen."
        belief = self.maps.by_slice[index]
        return f"Slice {index + 1}: {some(seen, 4)}, with a belief of up to {belief:.2f}."
