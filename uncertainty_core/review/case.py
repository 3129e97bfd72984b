"""What a model makes of a whole volume, and how badly that needs a second look."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uncertainty_core.analysis.score import Run, directly, score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.evidence.opinion import probability
from uncertainty_core.inputs.volume import Volume
from uncertainty_core.networks.atlas import is_of_use
from uncertainty_core.progress import Progress, silent
from uncertainty_core.review.appearance import Appearance, appearances

NOTICE = "For research and teaching, not for diagnosis."
RULE = "Unfamiliar scans come first, then those with the highest mean dissonance plus vacuity."
CODE_LENGTH = 6

_NO_SCANS = ("document", "photo")


@dataclass(frozen=True, eq=False)
class Reading:
    """One model's reading of one volume.

    Attributes:
        slices: A row per slice: the columns of ``uc.score``; ``in_range``, if the slice is a
            scan, is not blank and lies at a height that the model knows; and ``accepted``, if it
            is also familiar.
        probability: ``(slices, K)``.
        appearances: What each slice looks like.
    """

    model_name: str
    model_digest: str
    classes: tuple[str, ...]
    slices: pd.DataFrame
    probability: np.ndarray
    appearances: tuple[Appearance, ...]

    @property
    def strangers(self) -> int:
        """How many slices are documents or photos."""
        return sum(each in _NO_SCANS for each in self.appearances)

    @property
    def is_scan(self) -> bool:
        """A blank page does not make a scan of a letter."""
        return self.in_range > 0 or not self.strangers

    @property
    def in_range(self) -> int:
        return int(self.slices["in_range"].sum())

    @property
    def accepted(self) -> int:
        return int(self.slices["accepted"].sum())

    @property
    def unfamiliar(self) -> bool:
        """One ordinary slice in twenty is flagged, so it takes over half of them."""
        return self.accepted < max(1, self.in_range / 2)

    @property
    def doubt(self) -> float:
        return self.mean("dissonance") + self.mean("vacuity")

    @property
    def answer(self) -> tuple[str, float] | None:
        """The class with the highest mean probability; for an unfamiliar case there is none."""
        if self.unfamiliar:
            return None
        means = self.probability[self._telling.index].mean(0)
        return self.classes[int(means.argmax())], float(means.max())

    def answers_for(self, index: int) -> bool:
        return not self.unfamiliar and bool(self.slices["accepted"].iloc[index])

    def mean(self, column: str) -> float:
        return float(self._telling[column].mean())

    def by_doubt(self) -> list[int]:
        """The slices in range, in the order of the worklist's rule."""
        rows = self.slices[self.slices["in_range"]] if self.in_range else self.slices
        doubt = rows["dissonance"] + rows["vacuity"] + rows["unfamiliar"]  # the two sum to under 1
        return doubt.sort_values(ascending=False, kind="stable").index.tolist()

    def headline(self) -> str:
        if self.answer is None:
            return "This case is unlike the data this model was calibrated on."
        label, share = self.answer
        if self.mean("vacuity") > 0.5:
            return f"The model finds little evidence for any class; its best guess is “{label}”."
        if share < 0.6:
            return f"The model is undecided; “{label}” is ahead."
        return f"The model leans towards “{label}”."

    def summary(self) -> str:
        total = len(self.slices)
        if not self.is_scan:
            what = "a document" if "document" in self.appearances else "a photo or a document"
            return (
                f"It looks like {what}, not a scan. It gets no answer, comes last in the "
                "worklist, and is pictured in no export."
            )
        if not self.in_range:
            return "No slice shows anything in the range that the model knows, so it has no answer."
        judged = "The one slice is " + ("familiar." if self.accepted else "unfamiliar.")
        if total > 1:
            place = f" in its range (of {total} in all)" if self.in_range < total else ""
            judged = f"It accepts {self.accepted} of the {self.in_range} slices{place} as familiar."
        if self.slices["p_value"].isna().any():
            judged = "It was calibrated on too few images to tell whether this case is familiar."
        if self.strangers:
            judged += f" Documents or photos among its slices ({self.strangers}) do not count."
        if self.answer is None:
            return f"{judged} No answer is given, because none could be trusted."
        votes = int((self._telling["label"] == self.answer[0]).sum())
        over = f"Over those, {votes} give that answer, with a mean" if total > 1 else "It has a"
        return (
            f"{judged} {over} probability of {self.answer[1]:.0%}, vacuity "
            f"{self.mean('vacuity'):.2f} and dissonance {self.mean('dissonance'):.2f}."
        )

    def about_slice(self, index: int) -> str:
        row = self.slices.iloc[index]
        scores = f"vacuity {row['vacuity']:.2f}, dissonance {row['dissonance']:.2f}"
        if self.appearances[index] in _NO_SCANS:
            return f"Slice {index + 1} does not look like a scan, and does not count."
        if not row["in_range"]:
            return f"Slice {index + 1} is blank or outside the model's range, and does not count."
        if row["unfamiliar"]:
            return f"Slice {index + 1} is unfamiliar (p = {row['p_value']:.1g}): {scores}."
        answer = "" if self.unfamiliar else f"“{row['label']}”, belief {row['belief']:.2f}, "
        return f"Slice {index + 1}: {answer}{scores}."

    @property
    def _telling(self) -> pd.DataFrame:
        """The slices that the model is fit for; for an unfamiliar case, all in its range."""
        rows = self.slices[self.slices["in_range" if self.unfamiliar else "accepted"]]
        return rows if len(rows) else self.slices


@dataclass(frozen=True, eq=False)
class Case:
    """A volume under the ``label`` that the user gave it."""

    volume: Volume
    reading: Reading
    label: str = ""

    @property
    def code(self) -> str:
        return code_of(self.volume.digest)

    @property
    def title(self) -> str:
        return f"{self.label} · {self.code}" if self.label else f"Case {self.code}"

    def why_not_pictured(self, index: int) -> str | None:
        """Why no export may show this slice: its pixels may name the patient."""
        if self.volume.burned_in:
            return "the header declares text burned into the pixels"
        if self.reading.appearances[index] == "lettered scan":
            return "the slice seems to have text in its pixels"
        if self.reading.appearances[index] in _NO_SCANS or not self.reading.is_scan:
            return "this does not look like a scan"
        return None

    def facts(self) -> dict[str, str]:
        """The header's technical tags, and the grid."""
        volume, (slices, rows, columns) = self.volume, self.volume.values.shape[:3]
        facts = dict(volume.tags) | {"Voxels": f"{columns} x {rows} x {slices}"}
        if volume.geometry:
            facts["Voxel size"] = " x ".join(f"{mm:.3g}" for mm in volume.spacing[::-1]) + " mm"
        return facts


def code_of(digest: str) -> str:
    return digest[:CODE_LENGTH].upper()


def read_case(
    model: Model, volume: Volume, progress: Progress = silent, run: Run = directly
) -> Reading:
    """Score every slice, in batches and without maps."""
    scores = score_images(model, volume.slices, count=len(volume), progress=progress, run=run)
    table = scores.table(model.classes)
    # A model of other pictures than MRI may know what looks like a photo; none vouches for text.
    is_known = table["p_value"].notna() & ~table["unfamiliar"]
    looks = tuple[Appearance, ...](
        "scan" if look == "photo" and known else look
        for look, known in zip(appearances(volume), is_known, strict=True)
    )
    table["in_range"] = [
        is_of_use(at, model.spec.preprocessing.atlas) and look not in _NO_SCANS
        for at, look in zip(volume.places, looks, strict=True)
    ]
    table["accepted"] = table["in_range"] & ~table["unfamiliar"]
    shares = probability(scores.evidence).numpy()
    return Reading(model.name, model.digest, model.classes, table, shares, looks)


def by_need(cases: Iterable[Case]) -> list[Case]:
    """The worklist, in the order of ``RULE``. What is no scan comes last."""

    def rank(case: Case) -> tuple[bool, bool, float]:
        return not case.reading.is_scan, not case.reading.unfamiliar, -case.reading.doubt

    return sorted(cases, key=rank)
