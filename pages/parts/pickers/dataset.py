"""Browsing and downloading data sets, and saying whether one is in distribution for the model."""

from functools import partial

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.state import links
from pages.parts.state.visit import Choice, choose, chosen, work
from pages.parts.widgets import text_button
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import counted
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.classification.in_distribution import (
    InDistribution,
    in_distribution_by_sample,
)
from uncertainty_core.text import escape

ANY_CLASS = None


def in_distribution_override(model: Model, dataset: str) -> bool | None:
    """Whether the visitor has said that the set is the model's own, if they have said anything."""
    return work().own_data.get((model.digest, dataset))


def in_distribution_of(model: Model, dataset: str) -> InDistribution:
    judge = partial(in_distribution_by_sample, model, SERVER.catalogue.dataset(dataset), SERVER.run)
    found: InDistribution = SERVER.results(
        (in_distribution_by_sample, model.digest, dataset), judge
    )
    return found.overruled(in_distribution_override(model, dataset))


def own_dataset(model: Model) -> str | None:
    """The first open set that may serve as the model's reference."""
    names = SERVER.catalogue.candidates_for(model)
    return next((name for name in names if in_distribution_of(model, name).is_reference), None)


def show_in_distribution(model: Model, dataset: str, is_own: bool, reason: str, key: str) -> None:
    """The decision, and a button that overrules it or takes that back."""
    is_overruled = in_distribution_override(model, dataset) is not None

    def change() -> None:
        override = None if is_overruled else not is_own
        work().own_data = work().own_data | {(model.digest, dataset): override}

    label = "Treat as foreign" if is_own else "Treat as its own"
    label = "Let Doubtmap decide" if is_overruled else label
    st.caption(escape(reason))
    text_button(label, change, key=f"overrule-{key}", icon=":material/swap_horiz:")


def data_choice(dataset: str, item: Item) -> Choice:
    return Choice("data", f"{dataset}:{item.name}", item, f"From {dataset}", dataset)


def first_of_own_data(model: Model) -> Choice | None:
    """For a user's model, an image from a set of its classes that was named at launch."""
    name = own_dataset(model) if SERVER.catalogue.is_own(model.name) else None
    if name is None:
        return None
    data = SERVER.catalogue.dataset(name)
    for item, _ in (data.part("test") or data).images(skip=lambda _: None):
        return data_choice(name, item)
    return None


def browse_data(model: Model) -> None:
    """Menus for set, class and index. Changing any of them shows that image."""
    names = SERVER.catalogue.datasets()
    with st.expander("From a data set", expanded=bool(names)):
        if names:
            with input_errors_shown():
                _browse(model, names)
        offer_downloads(model)


def pick_dataset(model: Model, names: list[str], key: str, usual: bool = True) -> str:
    """A menu of ``names``, which starts on the model's ``usual`` set, or else on the first."""
    own = own_dataset(model) if usual else None
    first = own if own in names else None
    return links.select(st.selectbox, "Data set", names, f"{key}-{model.name}", first)


def offer_downloads(model: Model) -> None:
    if ACCESS.classroom:
        st.caption("In classroom mode, data sets are neither downloaded nor scored whole.")
        return
    missing = {
        name: f"{source.title} ({source.megabytes} MB)"
        for name, source in named.SOURCES.items()
        if not named.is_downloaded(name)
    }
    if missing:
        about = "Fetched through torchvision, to the computer that Doubtmap runs on."
        key, usual = f"download-{model.name}", model.name if model.name in missing else None
        name = links.select(st.selectbox, "Download a public set", missing, key, usual, help=about)
        if st.button("Download", icon=":material/cloud_download:"):
            with input_errors_shown(), progress_bar(st.empty()) as progress:
                named.download(name, progress)
                st.rerun()
    st.caption(
        "A folder of your own can be [named at launch](manual?chapter=reference#command-line)."
    )


def _browse(model: Model, names: list[str]) -> None:
    name = pick_dataset(model, names, "browse")
    with st.spinner("Reading the data set…"):
        data = SERVER.catalogue.dataset(name)
        in_distribution = in_distribution_of(model, name)
    titles = {x: model.spec.class_name(x) if in_distribution.is_own else x for x in data.classes}
    label = st.selectbox(
        "Class",
        [ANY_CLASS, *data.classes],
        format_func=lambda label: "All classes" if label is None else titles[label],
        **links.persist(f"class-{name}"),
        placeholder="All classes",
    )
    items = [item for item in data.items if label in (ANY_CLASS, item.label)]
    items.sort(key=lambda item: item.split != "test")
    last, about, key = len(items) - 1, "Test images come first.", f"index-{name}-{label}"
    index = st.number_input(f"Index, 0 to {last:,}", 0, last, help=about, **links.persist(key))
    choice, current = data_choice(name, items[index]), chosen()
    before = st.session_state.get("browsed")
    st.session_state.browsed = model.name, choice.id
    moved = before is not None and before[0] == model.name and before[1] != choice.id
    shown = current is not None and current.id == choice.id
    if st.button("Show this image", disabled=shown) or (moved and not shown):
        choose(choice)
        st.rerun()
    if data.notes:
        st.caption(f"The Data set page has {counted(len(data.notes), 'note')} on reading this set.")
    if in_distribution.has_labels:
        show_in_distribution(model, name, in_distribution.is_own, in_distribution.reason, "browse")
