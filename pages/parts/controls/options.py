"""Controls for what is asked of the model: the method, the classes and the maps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages.parts.glossary import help_for
from pages.parts.state import links
from uncertainty_core.analysis.explanation import Options, usual_maps
from uncertainty_core.attribution import METHODS, MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.maps import ALWAYS, MAPS, available, default_method
from uncertainty_core.maps.local import NO_POSITIONS
from uncertainty_core.text import escape

NO_CLASS = -1


def method_control(model: Model) -> MethodName:
    """Until the visitor chooses, it is the library's default for the model."""
    usual, state, titles = default_method(model), st.session_state, method_titles(model)
    if "local" not in titles:
        with st.container(
            horizontal=True, width="content", gap="xxsmall", vertical_alignment="center"
        ):
            title = METHODS["local"].title
            st.segmented_control(title, [title], disabled=True, label_visibility="collapsed")
            st.caption("", help=escape(f"{model.name} {NO_POSITIONS}"), width="content")
    if not links.is_chosen("method"):
        state.method = usual
    elif state.get("method") == "local" and "local" not in titles:
        links.forget_choice("method")
    return links.choice(
        st.segmented_control, "Method", titles, "method", usual, label_visibility="collapsed"
    )


def method_titles(*models: Model) -> dict[MethodName, str]:
    """Of the methods that work with all of them."""
    has_local = all(model.has_local_opinions for model in models)
    return {name: each.title for name, each in METHODS.items() if has_local or name != "local"}


def question_of(model: Model, method: MethodName) -> str:
    """One line on which question the method answers, and where the other is answered."""
    if method == "local":
        return (
            "**What is each part taken for?** Every place has an opinion of its own. "
            "The other methods ask what the answer rests on."
        )
    other = "Local opinions ask what each part is taken for."
    if not model.has_local_opinions:
        other = "This model has no opinion at each position."
    return (
        f"**What does the answer rest on?** One opinion, spread by {METHODS[method].shows}. {other}"
    )


def class_keys(model: Model) -> tuple[str, str]:
    return f"target-{model.name}", f"versus-{model.name}"


def forget_classes_of_other_images(model: Model, image: str) -> None:
    if st.session_state.get("classes_for", image) != image:
        st.session_state.update(dict.fromkeys(class_keys(model), NO_CLASS))
    st.session_state.classes_for = image


def class_controls(model: Model, on_change: Callable[[], None] | None = None) -> dict[str, Any]:
    """Menus that can be searched, for ``target`` and ``versus``."""
    names, (target_key, versus_key) = dict(enumerate(model.classes)), class_keys(model)
    menu = partial(links.choice, st.selectbox, on_change=on_change)
    about = "Any class, believed or not. Type to search."
    target = menu("Map of", {NO_CLASS: "The answer"} | names, "target", key=target_key, help=about)
    names.pop(target, None)
    about = help_for("Contrast map")
    versus = menu("Against", {NO_CLASS: "None"} | names, "versus", key=versus_key, help=about)
    chosen = {"target": target, "versus": versus}
    return {name: None if index == NO_CLASS else index for name, index in chosen.items()}


def more_maps(
    model: Model, methods: Sequence[MethodName], usual: Sequence[str], **more: Any
) -> tuple[str, ...]:
    """The ``usual`` maps, and any that the visitor adds of those that all ``methods`` make."""
    possible = set(MAPS).intersection(*(available(model, method) for method in methods))
    titles = {x: kind.quantity.name for x, kind in MAPS.items() if x in possible and x not in usual}
    about = help_for(*(f"{title} map" for title in titles.values()))
    return (*usual, *links.multiselect("More maps", titles, "maps", help=about, **more))


def options_controls(model: Model, methods: Sequence[MethodName], **more: Any) -> list[Options]:
    """A popover with all of the above, and the request that it makes by each of ``methods``."""
    with st.popover("Maps", icon=":material/layers:"):
        maps = more_maps(model, methods, ALWAYS if methods[1:] else usual_maps(methods[0]))
        classes = class_controls(model)
    return [Options.of(method=method, maps=maps, **classes, **more) for method in methods]
