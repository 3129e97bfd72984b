"""What a lesion model makes of a volume: is there a finding, how large, and where to look twice."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.review.places import Doubt, Region, Unit, doubts_of, regions_of
from uncertainty_core.review.reading import Reading
from uncertainty_core.tasks.segmentation.model import LIKELY, POSSIBLE, SURE, LesionMaps

OUTLINES = {"Outline": LIKELY, "Sure outline": SURE, "Possible outline": POSSIBLE}
NOT_HEALTHY = "That does not mean healthy: the model knows only the lesions that it was trained on."


@dataclass(frozen=True, eq=False)
class LesionReading(Reading):
    """Its ``slices`` have the column ``lesion`` too.

    Attributes:
        everywhere: What the model sees, on familiar slices and on others.
        has_sides: Whether the patient's left and right are known.
    """

    everywhere: LesionMaps
    unit: Unit
    has_sides: bool

    @cached_property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray(self.slices["accepted"].to_numpy() & (not self.has_no_answer))

    @cached_property
    def maps(self) -> LesionMaps:
        """With no belief in a lesion where there is no answer."""
        belief = self.everywhere.belief * self.answered[:, None, None]
        return replace(self.everywhere, belief=belief)

    @cached_property
    def areas(self) -> dict[float, NDArray[np.int64]]:
        """By the level of its outline, each slice's pixels inside it."""
        return {level: self.maps.outline(level).sum((1, 2)) for level in (SURE, LIKELY, POSSIBLE)}

    @cached_property
    def regions(self) -> list[Region]:
        """The parts of the possible outline."""
        return regions_of(self.maps, self.maps.belief, POSSIBLE, self.has_sides)

    @cached_property
    def doubts(self) -> list[Doubt]:
        if self.has_no_answer:
            return []
        band = self.areas[POSSIBLE] - self.areas[SURE]
        unanswered = self.slices["in_range"].to_numpy() & ~self.answered
        return doubts_of(self.everywhere, self.regions, band, self.answered, unanswered)

    @property
    def lesions(self) -> list[Region]:
        return [region for region in self.regions if region.peak > LIKELY]

    @property
    def answer(self) -> tuple[str, float] | None:
        if self.has_no_answer:
            return None
        peak = float(self.maps.by_slice.max())
        return (self.classes[1], peak) if self.lesions else (self.classes[0], 1 - peak)

    @property
    def doubt(self) -> float:
        """The share of the possible outline that is not sure."""
        if self.has_no_answer:
            return super().doubt
        possible = self.areas[POSSIBLE].sum()
        return float(1 - self.areas[SURE].sum() / possible) if possible else 0.0

    def size(self, level: float = LIKELY) -> float:
        return float(self.areas[level].sum() * self.unit.per_voxel)

    def outlines(self) -> dict[str, NDArray[np.bool_]]:
        levels = {} if self.has_no_answer else OUTLINES
        return {title: self.maps.outline(level) for title, level in levels.items()}

    def sizes(self) -> dict[str, object]:
        levels = {"size": LIKELY, "sure_size": SURE, "possible_size": POSSIBLE}
        if self.has_no_answer:
            return dict.fromkeys([*levels, "unit"])
        sizes = {name: round(self.size(level), 2) for name, level in levels.items()}
        return {**sizes, "unit": self.unit.name}

    def second_look(self, index: int) -> tuple[str, str]:
        if self.doubts:
            return "Where to look twice", " ".join(f"{each.words}." for each in self.doubts)
        return "The middle slice", self.about_slice(index)

    def by_doubt(self) -> list[int]:
        if self.has_no_answer:
            return super().by_doubt()
        doubt = (self.everywhere.dissonance + self.everywhere.vacuity).sum((1, 2))
        ranked = [int(x) for x in np.argsort(-doubt) if self.slices["in_range"].iloc[x]]
        middle = sorted(ranked)[len(ranked) // 2]
        return list(dict.fromkeys([*([each.index for each in self.doubts] or [middle]), *ranked]))

    @property
    def finding(self) -> str:
        if not self.lesions:
            return "no lesion seen"
        return "lesion" if self._is_sure else "possible lesion"

    def status(self) -> str:
        if self.has_no_answer:
            return super().status()
        return f"{self.finding}, {self.unit.spelt(self.size())}" if self.lesions else self.finding

    def headline(self) -> str:
        if self.has_no_answer:
            return super().headline()
        if not self.lesions:
            if self.areas[POSSIBLE].any() or self.doubts:
                return "The model sees no lesion, but a place needs a second look."
            return "The model sees no lesion."
        sure, size = sum(each.peak > SURE for each in self.lesions), self.unit.spelt(self.size())
        count, kind = (sure, "lesion") if sure else (len(self.lesions), "possible lesion")
        what = f"a {kind}" if count == 1 else f"{count} {kind}s"
        if len(self.lesions) == 1:
            return f"The model sees {what} of about {size}."
        more = ", and perhaps more" if count < len(self.lesions) else ""
        return f"The model sees {what}{more}: about {size} in all."

    def summary(self) -> str:
        if self.has_no_answer:
            return super().summary()
        return " ".join([self.about_finding(), self.about_size(), self.familiarity()])

    def about_finding(self) -> str:
        if not self.lesions:
            return NOT_HEALTHY
        largest, *others = self.lesions
        return f"{'The largest' if others else 'It'} lies {largest.where}. A finding can be false."

    def about_size(self) -> str:
        sure, possible = (self.unit.spelt(self.size(level)) for level in (SURE, POSSIBLE))
        if not self.areas[POSSIBLE].any():
            return "Nothing is outlined."
        if not self._is_sure:
            return f"Nothing is sure, and up to {possible} is possible."
        apart = 1 - sum(x.positions for x in self.lesions) / sum(x.positions for x in self.regions)
        elsewhere = f", {apart:.0%} of it in other places" if apart >= 0.05 else ""
        return f"From {sure} (sure) to {possible} (possible{elsewhere})."

    def about_slice(self, index: int) -> str:
        if self.slices["in_range"].iloc[index] and not self.answers_for(index):
            vacuity = self.slices["vacuity"].iloc[index]
            return f"Slice {index + 1} gets no answer. Its vacuity is {vacuity:.2f}."
        if not self.answers_for(index):
            return super().about_slice(index)
        belief = self.maps.by_slice[index]
        seen = "a lesion" if belief > SURE else "a possible lesion"
        if belief <= POSSIBLE:
            return f"Slice {index + 1}: no lesion seen."
        return f"Slice {index + 1}: {seen}, with a belief of up to {belief:.2f}."

    @property
    def _is_sure(self) -> bool:
        return bool(self.areas[SURE].any())
