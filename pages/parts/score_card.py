"""The opinion before and after CLEAR, and how familiar the image is."""

import math
from collections.abc import Mapping
from html import escape

import streamlit as st

from pages.parts.glossary import meaning
from pages.parts.viewer import PLOT_CONFIG
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.palette import BELIEF, DISSONANCE, VACUITY
from uncertainty_core.figures.screen import familiarity_chart
from uncertainty_core.figures.words import SOFTMAX, clear_effect, familiarity


def show_scores(result: Findings) -> None:
    st.subheader("Opinion", anchor=False, help=meaning("Opinion", "CLEAR"))
    show_opinions({"Before CLEAR": result.opinion, "After CLEAR": result.adjusted})
    st.caption(clear_effect(result))


def show_familiarity(result: Findings) -> None:
    st.subheader("Familiarity", anchor=False, help=meaning("Familiarity", "Calibration images"))
    if not math.isnan(result.latent.p_value):
        config = PLOT_CONFIG | {"staticPlot": True}
        st.plotly_chart(
            familiarity_chart(result), height=140, config=config, alt=familiarity(result)
        )
    st.caption(familiarity(result))
    if result.origin.is_softmax:
        st.caption(SOFTMAX)


def show_opinions(opinions: Mapping[str, Opinion], believed: int | None = None) -> None:
    """A column for each: its belief in class ``believed`` or else its top one, and its doubts."""
    rows = "".join(
        f'<tr style="--colour: {quantity.colour}"><th scope="row">{escape(quantity.name)}</th>'
        + "".join(
            f'<td>{v:.2f}<div class="bar"><i style="width: {v:.1%}"></i></div></td>' for v in values
        )
        + "</tr>"
        for quantity, *values in zip(
            (BELIEF, VACUITY, DISSONANCE),
            *(_scores(x, believed) for x in opinions.values()),
            strict=True,
        )
    )
    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in opinions)
    st.html(f'<table class="scores"><tr><td></td>{head}</tr>{rows}</table>')


def _scores(opinion: Opinion, believed: int | None) -> tuple[float, float, float]:
    belief = opinion.belief.max() if believed is None else opinion.belief[believed]
    return float(belief), opinion.vacuity, opinion.dissonance
