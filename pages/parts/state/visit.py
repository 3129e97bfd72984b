"""What a visitor keeps, from page to page and across a reload.

Their *work* belongs to the browser, which a cookie names. A tab's *settings* go to the tab that
comes back with the same address, so that any other link still shows just what it says. Only
Streamlit's sessions hold either, so both go about two minutes after the last tab is closed. A
sleeping laptop looks the same from here, so what cannot be uploaded again is kept for a day.
"""

import threading
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakValueDictionary

import streamlit as st
from cachetools import TTLCache

from pages.parts.server.guard import COOKIE
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.attribution import AnyMethod
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.blocks import Input
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.volumes.spacing import Spacing
from uncertainty_core.review.own_outline import OwnOutline
from uncertainty_core.review.store import Decision
from uncertainty_core.review.studies import Filing
from uncertainty_core.server.intake import Intake
from uncertainty_core.server.uploads import Uploads

# What a tab has chosen, besides the values of its widgets.
_CHOICES = (
    *("choice", "samples_of", "followed", "chosen_for", "classes_for", "show", "browsed"),
    *(
        "scan",
        "audited",
        "audited_classes",
        "case",
        "offered_columns",
        "opacity",
        "colours",
        "frame",
    ),
)
_HANDMADE = ("drawings", "drafts", "labels", "reviewer")  # of ``Work``: these outlast its sessions

_lock = threading.Lock()
_handmade_by_browser: TTLCache[str | None, dict[str, Any]] = TTLCache(maxsize=500, ttl=24 * 3600)


@dataclass(frozen=True)
class Choice:
    """An image and where it came from. ``id`` is unique among a visitor's."""

    source: Literal["sample", "upload", "data"]
    id: str
    item: Item
    credit: str = ""
    dataset: str | None = None


@dataclass(frozen=True, eq=False)
class Pin:
    choice: Choice
    model: str
    options: Options
    input: Input

    @property
    def key(self) -> str:
        asked = f"{self.options.method}-{self.options.target}-{self.options.versus}"
        return f"{self.model}-{asked}-{self.input.image.digest[:16]}"

    def row_key(self, by_model: bool) -> str:
        """Pins that differ only in what the columns vary would give the same row."""
        classes = f"{self.options.target}-{self.options.versus}"
        if not by_model:
            return f"{self.model}-{classes}-{self.input.image.digest[:16]}"
        chose_classes = (self.options.target, self.options.versus) != (None, None)
        return self.key if chose_classes else f"{self.options.method}-{self.choice.id}"

    def options_for(self, model: Model, method: AnyMethod) -> Options:
        """The pinned classes mean nothing to another model."""
        if model.name != self.model:
            return Options(method=method)
        return Options(method=method, target=self.options.target, versus=self.options.versus)

    def input_for(self, model: Model) -> Input:
        """For another model, the image is fitted anew from its original."""
        if model.name == self.model or self.input.original is None:
            return self.input
        image = self.input.image
        original = Image(self.input.original, medical=image.medical, burned_in=image.burned_in)
        fit = model.spec.preprocessing.fit
        return Input(fit(original, "auto" if self.choice.source == "upload" else "resize"))


@dataclass(frozen=True)
class Draft:
    """It is false while it is empty.

    Attributes:
        number: Goes up with each save, which gives every tab new and empty fields.
        model_digest: The model that ``decision`` is about.
    """

    number: int = 0
    note: str = ""
    decision: Decision | None = None
    model_digest: str = ""

    def __bool__(self) -> bool:
        return bool(self.note.strip() or self.decision)


@dataclass(eq=False)
class Work:
    """Another tab may be reading a dictionary here, so replace it instead of changing it.

    Attributes:
        row_labels: Of the Figures page, by a pin's key.
        drawings: By the id of the choice that was painted on, and the digest of its pixels.
        own_data: By a model's digest and a set's name, the visitor's word on whose the set is.
        reports: By a model's name, its evaluations under their titles.
        intake: What became of the scans' files.
        labels, drafts: Of MRI cases, by the digest of their voxels: what is not saved.
        outlines, spacings, filings: The reviewer's own, by a volume's key.
        readings: By a model's digest and a volume's key.
    """

    uploads: Uploads = field(default_factory=Uploads)
    thumbnails: dict[str, str] = field(default_factory=dict)
    pins: dict[str, Pin] = field(default_factory=dict)
    row_labels: dict[str, str] = field(default_factory=dict)
    drawings: dict[tuple[str, str], list[Any]] = field(default_factory=dict)
    own_data: dict[tuple[str, str], bool | None] = field(default_factory=dict)
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    drafts: dict[str, Draft] = field(default_factory=dict)
    outlines: dict[str, OwnOutline] = field(default_factory=dict)
    spacings: dict[str, Spacing] = field(default_factory=dict)
    filings: dict[str, tuple[str, Filing]] = field(default_factory=dict)
    reviewer: str = ""
    readings: dict[tuple[str, str], Any] = field(default_factory=dict)
    intake: Intake = field(init=False)

    def __post_init__(self) -> None:
        self.intake = Intake(self.uploads)


@dataclass(eq=False)
class _Tab:
    settings: dict[str, Any] = field(default_factory=dict)


_work_by_browser: WeakValueDictionary[str, Work] = WeakValueDictionary()
_addresses: WeakKeyDictionary[_Tab, object] = WeakKeyDictionary()  # the latest to run is last


def work() -> Work:
    if "work" not in st.session_state:
        browser = _browser()
        with _lock:
            own = Work(**_handmade_by_browser.get(browser, {}))
            own = _work_by_browser.setdefault(browser, own) if browser else own
        st.session_state.work = own
    return st.session_state.work


def how_long_work_is_kept() -> str:
    if _browser():
        return "kept while Doubtmap is open in this browser, also across a reload"
    return "lost on a reload, because this browser refuses Doubtmap's cookie"


def resume(page: str) -> None:
    """In a session's first run, take over the settings of the tab that it reloads."""
    if "tab" not in st.session_state:
        address = _address(page)
        with _lock:
            before = [tab for tab, its in _addresses.items() if its == address]
        st.session_state.tab = _Tab(dict(before[-1].settings) if before else {})
        st.session_state.update(st.session_state.tab.settings)
    note_address(page)  # a reload may come before this run ends


def remember(*keys: str) -> None:
    """Keep these entries of the session's state for a reload."""
    state = st.session_state
    if tab := state.get("tab"):
        tab.settings = tab.settings | {key: state[key] for key in keys if key in state}


def is_edited(key: str, value: object) -> bool:
    """Whether a widget's value is new in this tab. An old one must not undo another tab's work."""
    before, st.session_state[f"{key}-seen"] = st.session_state.get(f"{key}-seen"), value
    return value != before


def forget(*keys: str) -> None:
    for key in keys:
        st.session_state.pop(key, None)
    if tab := st.session_state.get("tab"):
        tab.settings = {key: value for key, value in tab.settings.items() if key not in keys}


def note_address(page: str) -> None:
    """Call this once the address bar is up to date."""
    own, browser = work(), _browser()  # whichever page this is, it keeps the work alive
    if browser and (tab := st.session_state.get("tab")):
        remember(*_CHOICES, *tab.settings)
        address = _address(page)
        with _lock:
            _handmade_by_browser[browser] = {name: getattr(own, name) for name in _HANDMADE}
            _addresses.pop(tab, None)
            _addresses[tab] = address


def _browser() -> str | None:
    return st.context.cookies.get(COOKIE)


def _address(page: str) -> object:
    return _browser(), page, frozenset(st.query_params.items())


def chosen() -> Choice | None:
    """An upload is chosen no longer once it is removed, in whichever tab."""
    choice = st.session_state.get("choice")
    is_removed = choice and choice.source == "upload" and choice.id not in work().uploads.files
    return None if is_removed else choice


def choose(choice: Choice | None) -> None:
    st.session_state.choice = choice
    st.session_state.upload_errors = []
