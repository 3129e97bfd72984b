"""A case's slices, the worklist and the reviews, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields

import pandas as pd

from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.review.case import Case, code_of
from uncertainty_core.review.store import Review

DECIDED = ("reviewer", "decision", "note")


def slices_table(case: Case) -> pd.DataFrame:
    """A row per slice, numbered from 1."""
    table = case.reading.slices.assign(notice=NOTICE)
    table.insert(0, "slice", range(1, len(table) + 1))
    return table


def worklist_table(cases: Sequence[Case], reviews: Sequence[Review]) -> pd.DataFrame:
    """A row per case, with its newest review under its model, and its newest under any other."""
    rows = []
    for rank, case in enumerate(cases, start=1):
        reading = case.reading
        own = [each for each in reversed(reviews) if each.case_digest == case.volume.digest]
        newest = {each.model_digest == reading.model_digest: each for each in own}
        review, earlier = newest.get(True), newest.get(False)
        answer, share = reading.answer or (None, None)
        rows.append(
            {"rank": rank, "label": case.label, "code": case.code}
            | {"unfamiliar": reading.has_no_answer if reading.is_judged else None}
            | {"answer": answer, "probability": share, "finding": reading.headline()}
            | reading.sizes()
            | {"second_opinions": case.second_opinions, "change": case.change}
            | {column: reading.mean(column) for column in ("vacuity", "dissonance")}
            | {"slices": len(case.volume), "in_range": reading.in_range}
            | {"accepted": reading.accepted, "most_doubtful_slice": reading.by_doubt()[0] + 1}
            | {name: getattr(review, name, None) for name in DECIDED}
            | {"model": reading.model_name, "notice": NOTICE}
            | {f"earlier_{x}": getattr(earlier, x, None) for x in ("model", "finding", *DECIDED)}
        )
    return pd.DataFrame(rows)


def reviews_table(
    reviews: Sequence[Review], labels: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """``labels`` are the cases' current ones, by digest."""
    table = pd.DataFrame(map(asdict, reviews), columns=[field.name for field in fields(Review)])
    table["code"], table["notice"] = table["case_digest"].map(code_of), NOTICE
    table["label_when_saved"] = table["label"]
    table["label"] = [(labels or {}).get(each.case_digest, each.label) for each in reviews]
    first = ["saved_at", "label", "code", "reviewer", "decision", "note", "model_name", "finding"]
    return table[[*first, *table.columns.difference(first)]]
