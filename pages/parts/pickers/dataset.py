"""Browsing data sets, and downloading the public ones."""

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.pickers.ownership import own_dataset, ownership_of, show_ownership
from pages.parts.state.choice import Choice, choose, chosen
from pages.parts.state.links import kept
from uncertainty_core.front.base import ACCESS, counted
from uncertainty_core.front.datasets import Dataset, named
from uncertainty_core.front.images import Item
from uncertainty_core.front.models import CATALOGUE, Model

ANY_CLASS = None


def data_choice(dataset: str, item: Item) -> Choice:
    return Choice("data", f"{dataset}:{item.name}", item, f"From {dataset}", dataset)


def first_of_own_data(model: Model) -> Choice | None:
    """For a user's model, an image from a set of its classes that was named at launch."""
    name = own_dataset(model) if CATALOGUE.is_own(model.name) else None
    if name is None:
        return None
    data = CATALOGUE.dataset(name)
    for item, _ in (data.part("test") or data).images(skip=lambda _: None):
        return data_choice(name, item)
    return None


def browse_data(model: Model) -> None:
    """Menus for set, class and index. Changing any of them shows that image."""
    names = CATALOGUE.datasets()
    with st.expander("From a data set", expanded=bool(names)):
        if names:
            with input_errors_shown():
                _browse(model, names)
        offer_downloads(model)


def pick_dataset(model: Model, names: list[str], key: str, usual: bool = True) -> str:
    """A menu of ``names``, which starts on the model's ``usual`` set, or else on the first."""
    own = own_dataset(model) if usual else None
    index = names.index(own) if own in names else 0
    return st.selectbox("Data set", names, index, **kept(f"{key}-{model.name}"))


def offer_downloads(model: Model) -> None:
    if ACCESS.classroom:
        st.caption("In classroom mode, data sets are neither downloaded nor scored whole.")
        return
    missing = [name for name in named.SOURCES if not named.is_downloaded(name)]
    if missing:
        name = st.selectbox(
            "Download a public set",
            missing,
            missing.index(model.name) if model.name in missing else 0,
            format_func=lambda key: (
                f"{named.SOURCES[key].title} ({named.SOURCES[key].megabytes} MB)"
            ),
            **kept(f"download-{model.name}"),
            help="Fetched through torchvision, to the computer that Doubtmap runs on.",
        )
        if st.button("Download", icon=":material/cloud_download:"):
            with input_errors_shown(), progress_bar(st.empty()) as progress:
                named.download(name, progress)
                st.rerun()
    st.caption("For your own images, start with `doubtmap --data FOLDER`.")


def _browse(model: Model, names: list[str]) -> None:
    name = pick_dataset(model, names, "browse")
    with st.spinner("Reading the data set…"):
        data = CATALOGUE.dataset(name)
        ownership = ownership_of(model, name)
    titles = {x: model.spec.class_name(x) if ownership.is_own else x for x in data.classes}
    label = st.selectbox(
        "Class",
        [ANY_CLASS, *data.classes],
        format_func=lambda label: "All classes" if label is None else titles[label],
        **kept(f"class-{name}"),
        placeholder="All classes",
    )
    items = _of_class(data, label)
    index = st.number_input(
        f"Index, 0 to {len(items) - 1:,}",
        0,
        len(items) - 1,
        **kept(f"index-{name}-{label}"),
        help="Test images come first.",
    )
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
    if ownership.has_labels:
        show_ownership(model, name, ownership.is_own, ownership.reason, "browse")


def _of_class(data: Dataset, label: str | None) -> list[Item]:
    items = [item for item in data.items if label in (ANY_CLASS, item.label)]
    return sorted(items, key=lambda item: item.split != "test")
