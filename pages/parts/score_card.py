"""The opinion before and after CLEAR, and how familiar the image is."""

import math
from html import escape

import streamlit as st

from pages.parts.viewer import PLOT_CONFIG
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.palette import BELIEF, DISSONANCE, VACUITY
from uncertainty_core.figures.screen import familiarity_chart
from uncertainty_core.figures.words import clear_effect, familiarity


def show_scores(result: Findings) -> None:
    st.subheader(
        "Opinion",
        anchor=False,
        help="CLEAR discounts evidence that rests on features unlike those of ordinary images. "
        "It never changes the answer.",
    )
    quantities = (BELIEF, VACUITY, DISSONANCE)
    rows = "".join(
        f'<tr style="--colour: {quantity.colour}"><th scope="row">{escape(quantity.name)}</th>'
        + "".join(
            f'<td>{v:.2f}<div class="bar"><i style="width: {v:.1%}"></i></div></td>' for v in pair
        )
        + "</tr>"
        for quantity, *pair in zip(
            quantities, *map(_scores, (result.opinion, result.adjusted)), strict=True
        )
    )
    head = (
        '<tr><td></td><th scope="col">Before<br>CLEAR</th><th scope="col">After<br>CLEAR</th></tr>'
    )
    st.html(f'<table class="scores">{head}{rows}</table>')
    st.caption(clear_effect(result))

    st.subheader(
        "Familiarity",
        anchor=False,
        help="The grey bars are ordinary images that the model was not trained on. An image less "
        "familiar than 95% of them is flagged, so one ordinary image in twenty is too.",
    )
    if not math.isnan(result.latent.p_value):
        config = PLOT_CONFIG | {"staticPlot": True}
        st.plotly_chart(
            familiarity_chart(result), height=140, config=config, alt=familiarity(result)
        )
    st.caption(familiarity(result))


def _scores(opinion: Opinion) -> tuple[float, float, float]:
    return float(opinion.belief.max()), opinion.vacuity, opinion.dissonance
