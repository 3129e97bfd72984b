"""A case as a chart and a report, and the worklist and the reviews as tables."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import flagged
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.figures.content.blocks import Block, Chart, Charts, Marker, Row, Series, Text
from uncertainty_core.figures.content.map_panels import main_panels
from uncertainty_core.figures.content.panels import (
    DISSONANCE,
    NEUTRAL,
    UNFAMILIAR,
    VACUITY,
    Style,
    shorten,
)
from uncertainty_core.figures.content.redaction import CUT, marked, redacted_panel
from uncertainty_core.figures.drawing.lettering import LEADING, unprintable, wrap
from uncertainty_core.figures.drawing.page_layout import draw, encode_pages
from uncertainty_core.figures.drawing.paper import A4, LIGHT
from uncertainty_core.progress import Run, directly
from uncertainty_core.review.case import Case, code_of
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.map_volumes import slice_maps
from uncertainty_core.review.outline_figures import area_chart, lesion_pictures
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.store import Review
from uncertainty_core.tasks.segmentation.model import LIKELY, POSSIBLE, SURE

LINES_ON_A_PAGE = 58

_WIDTH = (A4.width - 2 * A4.margin) / 1.04  # wrap lets a line without spaces run over by that
LINES_BELOW_ONE_ROW, LINES_BELOW_TWO_ROWS = 12, 3
DECIDED = ("reviewer", "decision", "note")


def review_texts(reviews: Sequence[Review], model_digest: str) -> list[Text]:
    """A block for each paragraph."""
    texts = []
    for review in reviews:
        texts.append(Text(review.summary(model_digest), "note"))
        texts += [Text(paragraph) for paragraph in review.note.splitlines()]
    return texts


def fit_first_page(texts: Sequence[Text], lines: int) -> bool:
    return len(_lines(texts)) <= lines


def about_boxes(text: str) -> list[Text]:
    if not (count := unprintable(text)):
        return []
    sentence = (
        f"No font on this computer has {count:,} of the characters in the label and the reviews, "
        "so they print as boxes. The text as it was typed is in the comment on this page, in the "
        "app and in Reviews as CSV."
    )
    return [Text(sentence, "notice")]


def needs_plain_copy(text: str) -> bool:
    """Whether ``text`` would be garbled when it is copied from the page."""
    is_shaped = any(unicodedata.bidirectional(each) in ("R", "AL", "NSM") for each in text)
    return is_shaped or unprintable(text) > 0


def review_pages(texts: Sequence[Text], case_code: str) -> list[Figure]:
    """The pages from 2 on. Each names its case, in case they are printed and come apart."""
    assert A4.height
    lines, step = _lines(texts), A4.type_size * LEADING / 72
    starts, pages = range(0, len(lines), LINES_ON_A_PAGE), []
    for number, start in enumerate(starts, start=2):
        head = f"Reviews of case {case_code}, page {number} of {len(starts) + 1}. {NOTICE}"
        page = Figure((A4.width, A4.height), facecolor=LIGHT.ground)
        rows = [Text(head, "heading"), Text(""), *lines[start : start + LINES_ON_A_PAGE]]
        for row, line in enumerate(rows, start=1):
            page.text(
                A4.margin / A4.width,
                1 - (A4.margin + row * step) / A4.height,
                line.text,
                size=A4.type_size,
                weight="bold" if line.role == "heading" else "normal",
                color=LIGHT.muted if line.role == "note" else LIGHT.ink,
                parse_math=False,
            )
        pages.append(page)
    return pages


def _lines(texts: Sequence[Text]) -> list[Text]:
    lines: list[Text] = []
    for text in texts:
        if lines and text.role == "note":
            lines.append(Text(""))
        wrapped = wrap(text.text, _WIDTH, A4.type_size, bold=False)
        lines += [Text(line, text.role) for line in wrapped or [""]]
    return lines


def strip_chart(reading: Reading, current: int | None = None) -> Chart:
    """Vacuity, dissonance and familiarity, slice by slice; or the size of a lesion."""
    if isinstance(reading, LesionReading) and not reading.unfamiliar:
        return area_chart(reading, current)
    table = reading.slices
    x, used = table.index.to_numpy() + 1, np.flatnonzero(table["in_range"]) + 1
    marker: Marker | None = "circle" if len(table) < 8 else None
    strange = x[flagged(table) & table["in_range"]]
    series = [
        Series("Familiarity (p)", x, table["p_value"], NEUTRAL, bars=True, opacity=0.35),
        Series(VACUITY.name, x, table["vacuity"], VACUITY.colour, "solid", marker),
        Series(DISSONANCE.name, x, table["dissonance"], DISSONANCE.colour, "dash", marker),
        Series("Unfamiliar", strange, np.full(len(strange), 1.05), UNFAMILIAR, None, "x"),
    ]
    partly = 0 < len(used) < len(table)
    return Chart(
        "Slice by slice",
        "Slice",
        "",
        [each for each in series if np.isfinite(each.y).any()],
        y_range=(-0.03, 1.12),
        ticks={int(each): str(each) for each in x} if len(table) < 8 else {},
        band=(used[0] - 0.5, used[-1] + 0.5, "Model's range") if partly else None,
        cursor=None if current is None else current + 1,
    )


def case_report(model: Model, case: Case, reviews: Sequence[Review], run: Run = directly) -> bytes:
    """A PDF. The ``reviews`` are of this case under any model, newest first."""
    typed, pages = _typed(case, reviews), report_pages(model, case, reviews, run)
    return encode_pages(pages, dpi=200, comment=typed if needs_plain_copy(typed) else "")


def report_pages(model: Model, case: Case, reviews: Sequence[Review], run: Run) -> list[Figure]:
    reading, volume, index = case.reading, case.volume, case.reading.by_doubt()[0]
    made_by = f"Model {reading.model_name} ({reading.model_digest[:12]})"
    texts, further_pages = review_texts(reviews, reading.model_digest), []
    is_full = case.outlined and case.outlined.lesions  # with a second row of cuts
    if not fit_first_page(texts, LINES_BELOW_TWO_ROWS if is_full else LINES_BELOW_ONE_ROW):
        further_pages = review_pages(texts, case.code)
        onward = f"Every review ({len(reviews):,}) follows with its whole note, from page 2."
        texts = [texts[0], Text(onward)]
    blocks: list[Block] = [
        Text(f"Doubtmap MRI review: {shorten(case.title, 120)}", "heading"),
        Text(reading.headline(), "title"),
        Text(" ".join([reading.summary(), *([why.step] if (why := reading.no_answer) else [])])),
        *([Text(" ".join(case.notes), "note")] if case.notes else []),
        Text(NOTICE, "heading"),
        Charts([strip_chart(reading, index)], shape=0.19 if is_full else 0.26),
        *_second_look(reading, index),
        *_pictures(model, case, index, run),
        Text("Reviews", "heading"),
        *(texts or [Text("None yet.")]),
        *about_boxes(_typed(case, reviews)),
        Text("Technical details", "heading"),
        Text(" · ".join(f"{title}: {text}" for title, text in case.facts().items()), "note"),
        Text(f"{made_by}. Pixel digest {volume.digest[:12]}.", "note"),
    ]
    if model.spec.about.notice not in ("", NOTICE):
        blocks.append(Text(shorten(model.spec.about.notice, 300), "note"))
    return [draw(blocks, Style(opacity=0.6), A4), *further_pages]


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
            | {"unfamiliar": reading.unfamiliar if reading.is_judged else None}
            | {"answer": answer, "probability": share, "finding": reading.headline()}
            | _sizes(reading)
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


def _typed(case: Case, reviews: Sequence[Review]) -> str:
    texts = review_texts(reviews, case.reading.model_digest)
    return "\n".join([case.title, *(each.text for each in texts)])


def _sizes(reading: Reading) -> dict[str, object]:
    if not isinstance(reading, LesionReading):
        return {}
    levels = {"size": LIKELY, "sure_size": SURE, "possible_size": POSSIBLE}
    sizes = {name: round(reading.size(level), 2) for name, level in levels.items()}
    return (
        dict.fromkeys([*sizes, "unit"])
        if reading.unfamiliar
        else sizes | {"unit": reading.unit.name}
    )


def _second_look(reading: Reading, index: int) -> list[Block]:
    if isinstance(reading, LesionReading) and reading.doubts:
        places = " ".join(f"{each.words}." for each in reading.doubts)
        return [Text("Where to look twice", "heading"), Text(places)]
    is_plain = reading.unfamiliar or isinstance(reading, LesionReading)
    heading = "The middle slice" if is_plain else "The most doubtful slice"
    return [Text(heading, "heading"), Text(reading.about_slice(index))]


def _pictures(model: Model, case: Case, index: int, run: Run) -> list[Block]:
    if why := case.why_not_pictured(index):
        return [Text(f"No picture is shown: {why}.")]
    if case.outlined:
        return lesion_pictures(case.volume, case.outlined, index)
    fitted = model.spec.preprocessing.fit(case.volume.slices[index])
    result = run(explain_fitted, model, fitted, Options(maps=slice_maps(model)))
    panels = main_panels(result, case.volume.slices[index].pixels)
    if not case.reading.answers_for(index):
        panels.pop("belief", None)  # it is the support for an answer, and names it
    first, *maps = (redacted_panel(x, include_input=True) for x in marked(panels.values(), fitted))
    sides = "The patient's right is on the left." if case.volume.is_axial else "Sides are unknown."
    return [
        Row([replace(first, title="Slice", subtitle="as scanned"), *maps], len(maps) + 1),
        Text(f"{sides} Maps by {result.origin.options.method_title}. {CUT}", "note"),
    ]
