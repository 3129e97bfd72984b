"""What a classifier makes of a whole volume, and how much that needs a second look."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.score import flagged
from uncertainty_core.review.appearance import NO_SCANS, Appearance
from uncertainty_core.review.no_answer import NoAnswer


@dataclass(frozen=True, eq=False)
class Reading:
    """One model's reading of one volume.

    Attributes:
        slices: A row per slice: the columns of ``uc.score``; ``in_range``, if the slice is a
            scan, is not blank and lies at a height that the model knows; and ``accepted``, if it
            is also not unfamiliar.
        probability: ``(slices, K)``.
        appearances: What each slice looks like.
        no_answer: Why the case gets none.
    """

    model_name: str
    model_digest: str
    classes: tuple[str, ...]
    slices: pd.DataFrame
    probability: np.ndarray
    appearances: tuple[Appearance, ...]
    no_answer: NoAnswer | None

    @property
    def is_scan(self) -> bool:
        return self.no_answer is None or self.no_answer.cause != "not a scan"

    @property
    def is_judged(self) -> bool:
        """Whether the model can judge familiarity."""
        return bool(self.slices["p_value"].notna().all())

    @property
    def in_range(self) -> int:
        return int(self.slices["in_range"].sum())

    @property
    def accepted(self) -> int:
        return int(self.slices["accepted"].sum())

    @property
    def has_no_answer(self) -> bool:
        return self.no_answer is not None

    @property
    def finding(self) -> str | None:
        """A classifier has none."""
        return "no answer" if self.has_no_answer else None

    @property
    def doubt(self) -> float:
        return self.mean("dissonance") + self.mean("vacuity")

    @property
    def answer(self) -> tuple[str, float] | None:
        """The class with the highest mean probability; for an unfamiliar case there is none."""
        if self.has_no_answer:
            return None
        means = self.probability[self._counted_slices.index].mean(0)
        return self.classes[int(means.argmax())], float(means.max())

    def answers_for(self, index: int) -> bool:
        return not self.has_no_answer and bool(self.slices["accepted"].iloc[index])

    def mean(self, column: str) -> float:
        return float(self._counted_slices[column].mean())

    def by_doubt(self) -> list[int]:
        """The slices in range, in the order of the worklist's rule."""
        rows = self.slices[self.slices["in_range"]] if self.in_range else self.slices
        doubt = rows["dissonance"] + rows["vacuity"] + flagged(rows)  # the two sum to under 1
        order = doubt.sort_values(ascending=False, kind="stable").index.tolist()
        if self.has_no_answer:  # all are alike in that, and the middle shows best what the scan is
            order.sort(key=lambda index: index != rows.index[len(rows) // 2])
        return order

    def exported_outlines(self) -> dict[str, NDArray[Any]]:
        """By title, each ``(slices, H, W)``. A classifier has none."""
        return {}

    def sizes(self) -> dict[str, object]:
        """The outlines' columns in the worklist."""
        return {}

    def second_look(self, index: int) -> tuple[str, str]:
        """A heading and a text for a report that shows the slice at ``index``."""
        heading = "The middle slice" if self.has_no_answer else "The most doubtful slice"
        return heading, self.about_slice(index)

    def status(self) -> str:
        """For the worklist."""
        return self.no_answer.cause if self.no_answer else f"doubt {self.doubt:.2f}"

    def headline(self) -> str:
        if self.no_answer:
            return self.no_answer.headline
        assert self.answer
        label, share = self.answer
        if self.mean("vacuity") > 0.5:
            return f"The model finds little evidence for any class; its best guess is “{label}”."
        if share < 0.6:
            return f"The model is undecided; “{label}” is ahead."
        return f"The model leans towards “{label}”."

    def summary(self) -> str:
        if self.no_answer:
            judged = self.familiarity() if self.in_range else ""
            return f"{self.no_answer.reason} {judged}".strip()
        assert self.answer
        votes = int((self._counted_slices["label"] == self.answer[0]).sum())
        several = len(self.slices) > 1
        over = f"Over those, {votes} give that answer, with a mean" if several else "It has a"
        return (
            f"{self.familiarity()} {over} probability of {self.answer[1]:.0%}, vacuity "
            f"{self.mean('vacuity'):.2f} and dissonance {self.mean('dissonance'):.2f}."
        )

    def familiarity(self) -> str:
        total = len(self.slices)
        judged = "The one slice is " + ("familiar." if self.accepted else "unfamiliar.")
        if total > 1:
            place = f" in its range (of {total} in all)" if self.in_range < total else ""
            judged = (
                f"The model accepts {self.accepted} of the {self.in_range} slices{place} "
                "as familiar."
            )
        if not self.is_judged:
            judged = "The model has too few calibration images to judge familiarity."
        if others := sum(each in NO_SCANS for each in self.appearances):
            judged += f" Documents or photos among its slices ({others}) do not count."
        return judged

    def about_slice(self, index: int) -> str:
        row = self.slices.iloc[index]
        scores = f"vacuity {row['vacuity']:.2f}, dissonance {row['dissonance']:.2f}"
        if self.appearances[index] in NO_SCANS:
            return f"Slice {index + 1} does not look like a scan, and does not count."
        if not row["in_range"]:
            return f"Slice {index + 1} is blank or outside the model's range, and does not count."
        if self.is_judged and row["unfamiliar"]:
            return f"Slice {index + 1} is unfamiliar (p = {row['p_value']:.1g}): {scores}."
        answer = "" if self.has_no_answer else f"“{row['label']}”, belief {row['belief']:.2f}, "
        return f"Slice {index + 1}: {answer}{scores}."

    @property
    def _counted_slices(self) -> pd.DataFrame:
        """The slices that the model is fit for; for an unfamiliar case, all in its range."""
        rows = self.slices[self.slices["in_range" if self.has_no_answer else "accepted"]]
        return rows if len(rows) else self.slices
