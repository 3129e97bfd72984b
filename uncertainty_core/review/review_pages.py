"""Saved reviews in a report, with every note whole: on its first page, or on pages of their own."""

import unicodedata
from collections.abc import Sequence

from matplotlib.figure import Figure

from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.figures.content.blocks import Text
from uncertainty_core.figures.drawing.fonts import unprintable
from uncertainty_core.figures.drawing.lettering import LEADING, wrap
from uncertainty_core.figures.drawing.paper import A4, LIGHT
from uncertainty_core.review.store import Review

LINES_ON_A_PAGE = 58

_WIDTH = (A4.width - 2 * A4.margin) / 1.04  # wrap lets a line without spaces run over by that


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
