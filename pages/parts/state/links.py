"""Widgets whose values stand in the address bar, and follow the visitor from page to page.

A link is read once per visit. Only choices among the app's own options go into one: never an
upload, and never anything that was typed. Streamlit's ``bind="query-params"`` would drop a bad
value without a word, and cannot keep one of a widget's options out of the link.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

import streamlit as st

from pages.parts.state import visit
from pages.parts.widgets import component
from uncertainty_core.figures.content.panels import shorten
from uncertainty_core.text import escape

T = TypeVar("T")
N = TypeVar("N", int, float)

_ALWAYS = ("model", "method", "sample", "lesson")  # another server may default otherwise
_AUTOMATIC = ("model", "method")  # these follow the image, until the visitor chooses


def begin(page: str) -> None:
    visit.resume(page)
    st.session_state.update(link={}, link_page=page, kept_now={})
    _choices()  # before the address bar is written to


def end() -> None:
    """Close the run that ``begin`` opened. A widget that it left out has left the page."""
    st.session_state.kept_on = dict(st.session_state.get("kept_now", {}))
    publish()


def persist(key: str) -> dict[str, Any]:
    """Arguments for a widget that keeps its value on any page, and across a reload."""
    state = st.session_state
    page, last_on = state.get("link_page"), state.setdefault("kept_on", {})
    if last_on.get(key) != page and key in state:
        # persist_state alone is one run late where a widget is on two pages in a row, and leaves
        # one at its default if it is called back before the browser has let go of it.
        state[key] = state[key]
    last_on[key] = state.setdefault("kept_now", {})[key] = page
    visit.remember(key)
    return {"key": key, "persist_state": "session"}


def publish() -> None:
    """Write this run's values to the address bar, all at once."""
    link = st.session_state.get("link", {})
    if following := [name for name in _AUTOMATIC if name in link and not is_chosen(name)]:
        link = {"auto": "-".join(following)} | link  # or a reload would make them choices
    if link != st.query_params.to_dict():
        st.query_params.from_dict(link)
    visit.note_address(st.session_state.get("link_page", ""))


def is_chosen(name: str) -> bool:
    """Whether the visitor, or the link that they came by, has set the model or the method."""
    return name in _choices()


def mark_chosen(name: str) -> None:
    _choices().add(name)


def forget_choice(name: str) -> None:
    _choices().discard(name)


def stop() -> NoReturn:
    """End the page early."""
    end()
    st.stop()


def linked_value(name: str, parse: Callable[[str], T]) -> T | None:
    """The link's value, the first time that it is asked for. ``parse`` raises on a bad one."""
    read = st.session_state.setdefault("link_read", set())
    text = None if name in read else st.query_params.get(name)
    read.add(name)
    try:
        return None if text is None else parse(text)
    except (ValueError, LookupError):
        asked = shorten(str(text), 40)
        notice = f"The link's {name} “{asked}” is not on offer, so the usual one is shown."
        st.toast(escape(notice), icon=":material/link_off:", duration="infinite")
        return None


def put(name: str, text: str) -> None:
    st.session_state.setdefault("link", {})[name] = text


def omit(name: str) -> None:
    st.session_state.get("link", {}).pop(name, None)


def select(
    widget: Callable[..., Any],
    label: str,
    options: Sequence[T] | Mapping[T, str],
    key: str,
    default: T | None = None,
    **more: Any,
) -> T:
    """One of ``options``, by ``widget``, and not in the link. A mapping gives their titles."""
    if isinstance(options, Mapping):
        more["format_func"] = options.__getitem__
    if widget is st.segmented_control:
        more["required"] = True
    if st.session_state.get(key) not in options:
        st.session_state[key] = next(iter(options)) if default is None else default
    return widget(label, list(options), **persist(key), **more)


def choice(
    widget: Callable[..., Any],
    label: str,
    options: Sequence[T] | Mapping[T, str],
    name: str,
    default: T | None = None,
    key: str = "",
    **more: Any,
) -> T:
    """The same, in the link under ``name``."""
    if name in _AUTOMATIC and not key:
        more["on_change"] = partial(mark_chosen, name)
    by_text = {spell(x).casefold(): x for x in options for spell in (_spell, str)}  # 1 or 1.0
    usual = next(iter(options)) if default is None else default
    _bind(name, key or name, usual, lambda text: by_text[text.casefold()], options.__contains__)
    return select(widget, label, options, key or name, usual, **more)


def multiselect(label: str, options: Mapping[str, str], name: str, **more: Any) -> list[str]:
    """Any of ``options``, as pills. One that is not on offer here is dropped."""

    def parse(text: str) -> list[str]:
        if not set(text.split("-")) <= set(options):
            raise ValueError(text)
        return text.split("-")

    picked = linked_value(name, parse) or st.session_state.get(name, [])
    st.session_state[name] = [each for each in picked if each in options]
    _record(name, st.session_state[name], [])
    more |= {"selection_mode": "multi", "format_func": options.__getitem__}
    return st.pills(label, list(options), **persist(name), **more)


def slider(label: str, low: N, high: N, default: N, name: str, key: str = "", **more: Any) -> N:
    def parse(text: str) -> N:
        return _within(type(default)(text), low, high)

    _bind(name, key or name, default, parse, lambda value: low <= value <= high)
    return st.slider(label, low, high, **persist(key or name), **more)


def range_slider(
    label: str, limits: Sequence[float], default: Sequence[float], name: str, key: str, **more: Any
) -> tuple[float, float]:
    low, high = map(float, limits)

    def parse(text: str) -> tuple[float, ...]:
        first, last = sorted(_within(float(end), low, high) for end in text.split("to"))
        return first, last

    _bind(name, key, tuple(map(float, default)), parse)
    return st.slider(label, low, high, **persist(key), **more)


def toggle(label: str, name: str, **more: Any) -> bool:
    flag(name)
    return st.toggle(label, **persist(name), **more)


def flag(name: str) -> bool:
    """A toggle's value, on a page that need not draw it."""
    return _bind(name, name, False, {"0": False, "1": True}.__getitem__)


def fraction(name: str, default: float) -> float:
    """A number from 0 to 1 that a component of ours sets, and no widget of Streamlit's."""
    return _bind(name, name, default, lambda text: _within(float(text), 0, 1))


def option(name: str, options: Sequence[T], default: T) -> T:
    """The same for one of ``options``. A value that is not on offer is kept until it is again."""
    by_text = {str(value): value for value in options}
    if (linked := linked_value(name, by_text.__getitem__)) is not None:
        st.session_state[name] = linked
    picked = by_text.get(str(st.session_state.get(name)), default)
    _record(name, picked, default)
    return picked


def update(name: str, value: object, default: object) -> None:
    """Set a ``fraction`` or an ``option`` that the browser has changed, in a fragment's run."""
    st.session_state[name] = value
    omit(name)
    _record(name, value, default)
    publish()


@st.fragment
def option_component(
    kind: str, data: dict[str, Any], name: str, options: Sequence[T], default: T, **callbacks: Any
) -> None:
    """A component that switches among ``options`` in the browser. The server only notes which."""

    def chosen() -> None:
        if (value := st.session_state[kind].chosen) in options:
            update(name, value, default)

    selected = option(name, options, default)
    component(kind, kind, data | {"selected": selected}, on_chosen_change=chosen, **callbacks)


def _choices() -> set[str]:
    linked = set(st.query_params) - set(st.query_params.get("auto", "").split("-"))
    return st.session_state.setdefault("link_choices", linked)


def _bind(
    name: str,
    key: str,
    default: T,
    parse: Callable[[str], T],
    is_valid: Callable[[T], bool] = lambda _: True,
) -> T:
    """Keep the state's ``key`` and the link's ``name`` in step."""
    state = st.session_state
    if (linked := linked_value(name, parse)) is not None:
        state[key] = linked
    elif key not in state or not is_valid(state[key]):
        state[key] = default
    _record(name, state[key], default)
    return state[key]


def _record(name: str, value: object, default: object) -> None:
    if value != default or name.endswith(_ALWAYS):
        put(name, _spell(value))


def _spell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ("-" if isinstance(value, list) else "to").join(map(_spell, value))
    return f"{value:.10g}" if isinstance(value, int | float) else str(value)


def _within(value: N, low: float, high: float) -> N:
    if not low <= value <= high:  # nor is NaN
        raise ValueError(value)
    return value
