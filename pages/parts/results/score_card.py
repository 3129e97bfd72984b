"""The opinion before and after CLEAR, and how familiar the image is."""

import math
from collections.abc import Mapping
from html import escape

import numpy as np
import streamlit as st

from pages.parts.glossary import meaning
from uncertainty_core.front.explaining import UNFAMILIAR_BELOW, Findings, Opinion
from uncertainty_core.front.figures import (
    ACCENT,
    BELIEF,
    DISSONANCE,
    NEUTRAL,
    SOFTMAX,
    UNFAMILIAR,
    VACUITY,
    clear_effect,
    familiarity,
)


def show_scores(result: Findings) -> None:
    st.subheader("Opinion", anchor=False, help=meaning("Opinion", "CLEAR"))
    show_opinions({"Before CLEAR": result.opinion, "After CLEAR": result.adjusted})
    st.caption(clear_effect(result))


def show_familiarity(result: Findings) -> None:
    st.subheader("Familiarity", anchor=False, help=meaning("Familiarity", "Calibration images"))
    if not math.isnan(result.latent.p_value):
        st.html(_histogram(result))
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


def _histogram(result: Findings) -> str:
    """The calibration images' scores, with this image's among them."""
    scores, own = result.origin.held_out_scores, result.latent.ood_score
    low, high = np.quantile(scores, [0.002, 0.998])
    reach = (high - low) or 1
    marker = np.clip(own, low - 0.1 * reach, high + 0.3 * reach)
    counts, edges = np.histogram(scores.clip(low, high), 24)
    limit = np.quantile(scores, 1 - UNFAMILIAR_BELOW)
    span = low - 0.15 * reach, high + 0.35 * reach
    here, limit, *edges = np.interp([marker, limit, *edges], span, (0, 1))
    bars = "".join(
        f'<i style="left: {left:.1%}; width: {0.9 * (right - left):.1%}; '
        f'height: {count / counts.max():.0%}; background: {NEUTRAL}"></i>'
        for left, right, count in zip(edges, edges[1:], counts, strict=False)
    )
    colour = UNFAMILIAR if result.latent.unfamiliar else ACCENT
    return (
        f'<div class="histogram" role="img" aria-label="{escape(familiarity(result))}">'
        f'<i style="left: {limit:.1%}; right: 0; top: 0; background: {UNFAMILIAR}1f"></i>{bars}'
        f'<b style="left: {here:.1%}; --across: {here:.0%}; --colour: {colour}">'
        f"<span>this image{' →' if own > marker else ''}</span></b>"
        '<span>ordinary</span><span style="right: 0">unfamiliar</span></div>'
    )


def _scores(opinion: Opinion, believed: int | None) -> tuple[float, float, float]:
    belief = opinion.belief.max() if believed is None else opinion.belief[believed]
    return float(belief), opinion.vacuity, opinion.dissonance
