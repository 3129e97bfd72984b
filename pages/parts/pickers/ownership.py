"""Showing whether a data set is taken as the model's own, and letting the visitor overrule that."""

import streamlit as st

from pages.parts.state.visit import work
from uncertainty_core.front.base import escape
from uncertainty_core.front.datasets import Ownership
from uncertainty_core.front.models import CATALOGUE, Model


def visitors_word(model: Model, dataset: str) -> bool | None:
    """Whether the visitor has said that the set is the model's own, if they have said anything."""
    return work().own_data.get((model.digest, dataset))


def ownership_of(model: Model, dataset: str) -> Ownership:
    return CATALOGUE.ownership(model, dataset).overruled(visitors_word(model, dataset))


def own_dataset(model: Model) -> str | None:
    """The first open set that may serve as the model's reference."""
    names = CATALOGUE.candidates_for(model)
    return next((name for name in names if ownership_of(model, name).is_reference), None)


def show_ownership(model: Model, dataset: str, is_own: bool, reason: str, key: str) -> None:
    """The decision, and a button that overrules it or takes that back."""
    key_of_word, is_overruled = (model.digest, dataset), visitors_word(model, dataset) is not None

    def change() -> None:
        work().own_data = work().own_data | {key_of_word: None if is_overruled else not is_own}

    label = "Treat as foreign" if is_own else "Treat as its own"
    st.caption(escape(reason))
    st.button(
        "Let Doubtmap decide" if is_overruled else label,
        f"ownership-{key}",
        on_click=change,
        type="tertiary",
        icon=":material/swap_horiz:",
    )
