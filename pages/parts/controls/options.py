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


def method_control(model: Model, widget: Callable[..., Any] = st.segmented_control) -> MethodName:
    """Until the visitor chooses, it is the library's default for the model."""
    usual = default_method(model)
    if not links.is_chosen("method"):
        st.session_state.method = usual
    titles = {name: method.title for name, method in METHODS.items()}
    method = links.choice(widget, "Method", titles, "method", usual, label_visibility="collapsed")
    if method == "local" and not model.has_local_opinions:
        why = f"{model.name} {NO_POSITIONS} FullGrad is shown instead."
        st.info(escape(why), icon=":material/info:")
        return "fullgrad"
    return method


def question_of(method: MethodName) -> str:
    """One line on which question the method answers, and where the other is answered."""
    if method == "local":
        return (
            "**What is each part taken for?** Every place has an opinion of its own. "
            "The other methods ask what the answer rests on."
        )
    return (
        f"**What does the answer rest on?** One opinion, spread by {METHODS[method].shows}. "
        "Local opinions ask what each part is taken for."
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
