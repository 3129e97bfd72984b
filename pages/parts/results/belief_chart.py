"""The most believed classes as bars. One click maps a class, and a second compares another."""

import numpy as np
import streamlit as st

from pages.parts.component import component
from pages.parts.controls.options import NO_CLASS, class_keys
from pages.parts.results.large_view import bring_forward
from uncertainty_core.front.explaining import Findings
from uncertainty_core.front.models import Model

BARS = 4


def belief_chart(model: Model, result: Findings) -> None:
    options, belief = result.origin.options, result.opinion.belief
    things = result.ingredients.local.things() if result.ingredients.is_local else []
    asked = {"mapped": options.target, "against": options.versus}
    roles = {int(index): role for role, index in asked.items() if index is not None}
    listed = {*np.argsort(-belief, kind="stable")[:BARS].tolist(), *things, *roles}
    # A thing that the verdict names may hold its place firmly, and still lose the whole image.
    notes = {
        k: f"locally {result.maps.by_class[k].max():.2f}" for k in things if things[1:]
    } | roles
    bars = [
        {"index": k, "name": model.classes[k], "belief": belief[k], "note": notes.get(k, "")}
        | {"chosen": k in roles}
        for k in sorted(listed, key=lambda index: -belief[index])
    ]
    component("beliefs")(key="beliefs", data=bars, on_clicked_change=lambda: _clicked(model))


def show_chosen_classes(model: Model) -> None:
    """Bring forward the map that the chosen classes are about."""
    is_contrast = st.session_state[class_keys(model)[1]] != NO_CLASS
    bring_forward("contrast" if is_contrast else "belief")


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
