"""A case's report: a page of findings, and further pages if the reviews need them."""

import unicodedata
from collections.abc import Sequence

from matplotlib.figure import Figure

from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.figures.content.blocks import Block, Charts, Text
from uncertainty_core.figures.content.panels import Style, shorten
from uncertainty_core.figures.drawing.fonts import LEADING, unprintable, wrap_text
from uncertainty_core.figures.drawing.page_layout import draw, encode_pages
from uncertainty_core.figures.drawing.paper import A4, LIGHT
from uncertainty_core.progress import Run, directly
from uncertainty_core.review.case import Case
from uncertainty_core.review.case_figures import slice_pictures, strip_chart
from uncertainty_core.review.own_outline import Agreement
from uncertainty_core.review.store import Review

LINES_ON_A_PAGE = 58
LINES_BELOW_ONE_ROW, LINES_BELOW_TWO_ROWS = 12, 3

_WIDTH = (A4.width - 2 * A4.margin) / 1.04  # wrap lets a line without spaces run over by that
MISSING_GLYPHS = (
    "No font on this computer has {:,} of the characters in the label and the reviews, so they "
    "print as boxes. The text as it was typed is in the comment on this page, in the app and in "
    "Reviews as CSV."
)


def case_report(
    model: Model | None, case: Case, reviews: Sequence[Review], run: Run = directly
) -> bytes:
    """A PDF. The ``reviews`` are of this case under any model, newest first."""
    typed = _typed(case, reviews)
    # Shaped or unprintable text is garbled when copied from the page, so a comment holds it too.
    is_shaped = any(unicodedata.bidirectional(each) in ("R", "AL", "NSM") for each in typed)
    comment = typed if is_shaped or unprintable(typed) else ""
    return encode_pages(report_pages(model, case, reviews, run), dpi=200, comment=comment)


def report_pages(
    model: Model | None, case: Case, reviews: Sequence[Review], run: Run
) -> list[Figure]:
    reading, volume, index = case.reading, case.volume, case.reading.by_doubt()[0]
    made_by = f"{'Model' if model else 'From'} {reading.model_name} ({reading.model_digest[:12]})"
    texts, further_pages = _review_texts(case, reviews), []
    is_full = case.outlined and case.outlined.lesions  # with a second row of sections
    compared = [
        Text(each) for each in (case.second_opinions, case.change, _agreement(case)) if each
    ]
    room = (LINES_BELOW_TWO_ROWS if is_full else LINES_BELOW_ONE_ROW) - len(_lines(compared))
    if texts and len(lines := _lines(texts)) > room:
        further_pages = _review_pages(lines, case.code)
        onward = f"Every review ({len(reviews):,}) follows with its whole note, from page 2."
        texts = [texts[0], Text(onward)]
    heading, where_to_look = reading.second_look(index)
    sequence = case.outlined.sequence if case.outlined else ""
    missing = unprintable(_typed(case, reviews))
    blocks: list[Block] = [
        Text(
            f"Doubtmap review: {shorten(case.title, 120)}{sequence and f', {sequence}'}", "heading"
        ),
        Text(reading.headline(), "title"),
        Text(" ".join([reading.summary(), *([why.step] if (why := reading.no_answer) else [])])),
        *compared,
        Text(" ".join(case.notes), "note"),
        Text(NOTICE, "heading"),
        Charts([strip_chart(case, index)], shape=0.19 if is_full else 0.26),
        Text(heading, "heading"),
        Text(where_to_look),
        *slice_pictures(model, case, index, run),
        Text("Reviews", "heading"),
        *(texts or [Text("None yet.")]),
        Text(MISSING_GLYPHS.format(missing) if missing else "", "notice"),
        Text("Technical details", "heading"),
        Text(" · ".join(f"{title}: {text}" for title, text in case.facts().items()), "note"),
        Text(f"{made_by}. Pixel digest {volume.digest[:12]}.", "note"),
    ]
    if model and model.spec.about.notice not in ("", NOTICE):
        blocks.append(Text(shorten(model.spec.about.notice, 300), "note"))
    return [draw(blocks, Style(opacity=0.6), A4), *further_pages]


def _agreement(case: Case) -> str:
    if not (case.own_outline and case.outlined) or case.outlined.has_no_answer:
        return ""
    agreement = Agreement.of(case.outlined, case.own_outline)
    return f"Against your outline: {agreement.words(case.outlined)}"


def _review_pages(lines: Sequence[Text], case_code: str) -> list[Figure]:
    """The pages from 2 on. Each names its case, in case they are printed and come apart."""
    assert A4.height
    step = A4.type_size * LEADING / 72
    starts, pages = range(0, len(lines), LINES_ON_A_PAGE), []
    for number, start in enumerate(starts, start=2):
        head = f"Reviews of case {case_code}, page {number} of {len(starts) + 1}. {NOTICE}"
        page = Figure((A4.width, A4.height), facecolor=LIGHT.background)
        rows = [Text(head, "heading"), Text(""), *lines[start : start + LINES_ON_A_PAGE]]
        for row, line in enumerate(rows, start=1):
            page.text(
                A4.margin / A4.width,
                1 - (A4.margin + row * step) / A4.height,
                line.text,
                size=A4.type_size,
                weight="bold" if line.role == "heading" else "normal",
                color=LIGHT.muted if line.role == "note" else LIGHT.text,
                parse_math=False,
            )
        pages.append(page)
    return pages


def _lines(texts: Sequence[Text]) -> list[Text]:
    lines: list[Text] = []
    for text in texts:
        if lines and text.role == "note":
            lines.append(Text(""))
        wrapped = wrap_text(text.text, _WIDTH, A4.type_size, bold=False)
        lines += [Text(line, text.role) for line in wrapped or [""]]
    return lines


def _review_texts(case: Case, reviews: Sequence[Review]) -> list[Text]:
    """A block for each paragraph."""
    texts = []
    for review in reviews:
        texts.append(Text(review.summary(case.reading.model_digest), "note"))
        texts += [Text(paragraph) for paragraph in review.note.splitlines()]
    return texts


def _typed(case: Case, reviews: Sequence[Review]) -> str:
    """All that users typed: the label and the reviews."""
    return "\n".join([case.title, *(each.text for each in _review_texts(case, reviews))])
