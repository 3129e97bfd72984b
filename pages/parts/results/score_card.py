"""An opinion before and after CLEAR, its most believed classes, and how familiar the image is."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import streamlit as st

from pages.parts.controls.options import NO_CLASS, class_keys
from pages.parts.glossary import help_for
from pages.parts.results.large_view import bring_forward
from pages.parts.widgets import component
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import UNFAMILIAR_BELOW
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content import panels
from uncertainty_core.figures.content.words import clear_effect, familiarity
from uncertainty_core.text import escape as markdown_text

BARS = 4


def show_scores(result: Findings) -> None:
    st.subheader("Opinion", anchor=False, help=help_for("Opinion", "CLEAR"))
    show_opinions({"Before CLEAR": result.opinion, "After CLEAR": result.adjusted})
    scope = f"Of the main region, “{result.label}”. " if result.ingredients.is_segmented else ""
    st.caption(markdown_text(scope + clear_effect(result)))


def show_familiarity(result: Findings) -> None:
    st.subheader("Familiarity", anchor=False, help=help_for("Familiarity", "Calibration images"))
    if not math.isnan(result.latent.p_value):
        st.html(_histogram(result))
    st.caption(familiarity(result))
    if result.origin.readout_note:
        st.caption(result.origin.readout_note)


def show_opinions(opinions: Mapping[str, Opinion], believed: int | None = None) -> None:
    """A column for each: its belief in class ``believed`` or else its top one, and its doubts."""
    beliefs = [
        x.belief.max() if believed is None else x.belief[believed] for x in opinions.values()
    ]
    rows = [
        _score_row(panels.BELIEF, beliefs),
        _score_row(panels.VACUITY, [x.vacuity for x in opinions.values()]),
        _score_row(panels.DISSONANCE, [x.dissonance for x in opinions.values()]),
    ]
    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in opinions)
    st.html(f'<table class="scores"><tr><td></td>{head}</tr>{"".join(rows)}</table>')


def _score_row(quantity: panels.Quantity, values: Sequence[float]) -> str:
    name = f'<th scope="row">{escape(quantity.name)}</th>'
    cells = (
        f'<td>{x:.2f}<div class="bar"><i style="width: {x:.1%}"></i></div></td>' for x in values
    )
    return f'<tr style="--colour: {quantity.colour}">{name}{"".join(cells)}</tr>'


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
        f'height: {count / counts.max():.0%}; background: {panels.NEUTRAL}"></i>'
        for left, right, count in zip(edges, edges[1:], counts, strict=False)
    )
    shade = f"{panels.UNFAMILIAR}1f"
    colour = panels.UNFAMILIAR if result.latent.unfamiliar else panels.ACCENT
    return (
        f'<div class="histogram" role="img" aria-label="{escape(familiarity(result))}">'
        f'<i style="left: {limit:.1%}; right: 0; top: 0; background: {shade}"></i>{bars}'
        f'<b style="left: {here:.1%}; --across: {here:.0%}; --colour: {colour}">'
        f"<span>this image{' →' if own > marker else ''}</span></b>"
        '<span>ordinary</span><span style="right: 0">unfamiliar</span></div>'
    )


def belief_chart(model: Model, result: Findings) -> None:
    """For a segmentation model, each named region's own belief; else the whole image's."""
    options, given = result.origin.options, result.ingredients
    plain, hedged = given.naming.plain, given.naming.hedged
    asked = {"mapped": options.target, "against": options.versus}
    roles = {model.spec.class_named(x): role for role, x in asked.items() if x is not None}
    if given.is_segmented:
        belief = {k: given.local.belief(k).max().item() for k in roles}
        belief |= {each.index: each.belief for each in (*hedged, *plain)}
        notes = {each.index: f"{each.share:.0%} of the image" for each in plain}
        notes |= {each.index: "unsure" for each in hedged if each.index not in notes}
    else:
        whole = result.opinion.belief
        ranked = np.argsort(-whole, kind="stable")[:BARS].tolist()
        belief = {k: whole[k] for k in (*ranked, *(each.index for each in plain), *roles)}
        # A thing that the verdict names may hold its place firmly, and still lose the whole image.
        notes = {each.index: f"locally {each.belief:.2f}" for each in plain if plain[1:]}
    notes |= roles
    bars = [
        {"index": k, "name": model.classes[k], "belief": belief[k], "note": notes.get(k, "")}
        | {"chosen": k in roles}
        for k in sorted(belief, key=lambda index: -belief[index])
    ]
    component("beliefs", "beliefs", bars, on_clicked_change=lambda: _clicked(model))


def show_chosen_classes(model: Model) -> None:
    """Bring forward the map that the chosen classes are about."""
    is_contrast = st.session_state[class_keys(model)[1]] != NO_CLASS
    bring_forward("contrast" if is_contrast else "belief")


def map_class(model: Model, index: int) -> None:
    """After a click on that class's region."""
    if index in range(len(model.classes)):
        st.session_state.update(zip(class_keys(model), (index, NO_CLASS), strict=True))
        show_chosen_classes(model)
        st.rerun()  # the whole page, and not the picture's fragment alone


def _clicked(model: Model) -> None:
    state, keys = st.session_state, class_keys(model)
    index, (target, versus) = state.beliefs.clicked, (state[key] for key in keys)
    if index not in range(len(model.classes)):
        return
    if index == versus:
        chosen = target, NO_CLASS
    elif index == target:
        chosen = versus, NO_CLASS
    elif target == NO_CLASS:
        chosen = index, versus
    else:
        chosen = target, index
    state.update(zip(keys, chosen, strict=True))
    show_chosen_classes(model)
