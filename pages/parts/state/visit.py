"""What a visitor keeps, from page to page and across a reload.

Their *work* belongs to the browser, which a cookie names. A tab's *settings* go to the tab that
comes back with the same address, so that any other link still shows just what it says. Only
Streamlit's sessions hold either, so both go about two minutes after the last tab is closed. A
sleeping laptop looks the same from here, so what cannot be uploaded again is kept for a day.
"""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import streamlit as st
from cachetools import TTLCache

from pages.parts.server.visitor_cookie import COOKIE
from uncertainty_core.front.images import Intake, Uploads

if TYPE_CHECKING:
    from pages.parts.mri.review_form import Draft
    from pages.parts.state.pins import Pin
    from uncertainty_core.front.review import OwnOutline

# What a tab has chosen, besides the values of its widgets.
_CHOICES = (
    *("choice", "samples_of", "followed", "chosen_for", "classes_for", "show", "browsed"),
    *("scan", "case", "offered_columns", "opacity", "colours", "frame"),
)
_HANDMADE = ("drawings", "drafts", "labels", "reviewer")  # of ``Work``: these outlast its sessions


@dataclass(eq=False)
class Work:
    """Another tab may be reading a dictionary here, so replace it instead of changing it.

    Attributes:
        row_labels: Of the Figures page, by a pin's key.
        drawings: By the id of the choice that was painted on, and the digest of its pixels.
        own_data: By a model's digest and a set's name, the visitor's word on whose the set is.
        reports: By a model's digest, its evaluations under their titles.
        intake: What became of the scans' files.
        labels, drafts: Of MRI cases, by the digest of their voxels: what is not saved.
        outlines: The reviewer's own, by a volume's key.
        readings: By a model's digest and a volume's key.
    """

    uploads: Uploads = field(default_factory=Uploads)
    thumbnails: dict[str, str] = field(default_factory=dict)
    pins: "dict[str, Pin]" = field(default_factory=dict)
    row_labels: dict[str, str] = field(default_factory=dict)
    drawings: dict[tuple[str, str], list[Any]] = field(default_factory=dict)
    own_data: dict[tuple[str, str], bool | None] = field(default_factory=dict)
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    drafts: "dict[str, Draft]" = field(default_factory=dict)
    outlines: "dict[str, OwnOutline]" = field(default_factory=dict)
    reviewer: str = ""
    readings: dict[tuple[str, str], Any] = field(default_factory=dict)
    intake: Intake = field(init=False)

    def __post_init__(self) -> None:
        self.intake = Intake(self.uploads)


@dataclass(eq=False)
class _Tab:
    settings: dict[str, Any] = field(default_factory=dict)


_lock = threading.Lock()
_work_by_browser: WeakValueDictionary[str, Work] = WeakValueDictionary()
_handmade_by_browser: TTLCache[str | None, dict[str, Any]] = TTLCache(maxsize=500, ttl=24 * 3600)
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
