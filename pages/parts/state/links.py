"""Widgets whose values stand in the address bar, and follow the visitor from page to page.

A link is read once per visit. Only choices among the app's own options go into one: never an
upload, and never anything that was typed.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

import streamlit as st

from pages.parts.state import visit
from uncertainty_core.figures.content.panels import shorten
from uncertainty_core.text import escape

T = TypeVar("T")
N = TypeVar("N", int, float)

_ALWAYS = ("model", "method", "sample", "lesson")  # another server may default otherwise
_FOLLOWING = ("model", "method")  # these follow the image, until the visitor chooses


def begin(page: str) -> None:
    visit.resume(page)
    st.session_state.update(link={}, link_page=page, kept_now={})
    _choices()  # before the address bar is written to


def end() -> None:
    """Close the run that ``begin`` opened. A kept widget that it left out has left the page."""
    st.session_state.kept_on = dict(st.session_state.get("kept_now", {}))
    publish()


def kept(key: str) -> dict[str, Any]:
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
    if following := [name for name in _FOLLOWING if name in link and not is_chosen(name)]:
        link = {"auto": "-".join(following)} | link  # or a reload would make them choices
    if link != st.query_params.to_dict():
        st.query_params.from_dict(link)
    visit.note_address(st.session_state.get("link_page", ""))


def is_chosen(name: str) -> bool:
    """Whether the visitor, or the link that they came by, has set the model or the method."""
    return name in _choices()


def mark_chosen(name: str) -> None:
    _choices().add(name)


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
        notice = (
            f"The link's {name} “{shorten(str(text), 40)}” is not on offer, so the usual one is "
            "shown."
        )
        st.toast(escape(notice), icon=":material/link_off:", duration="infinite")
        return None


def put(name: str, text: str) -> None:
    st.session_state.setdefault("link", {})[name] = text


def withhold(name: str) -> None:
    st.session_state.get("link", {}).pop(name, None)


def choice(
    widget: Callable[..., Any],
    label: str,
    options: Sequence[T] | Mapping[T, str],
    name: str,
    default: T | None = None,
    key: str = "",
    **more: Any,
) -> T:
    """One of ``options``, by ``widget``. A mapping gives their titles."""
    values = list(options)
    if isinstance(options, Mapping):
        more["format_func"] = options.__getitem__
    if widget is st.segmented_control:
        more["required"] = True
    if name in _FOLLOWING:
        more["on_change"] = partial(mark_chosen, name)
    by_text = {str(value).casefold(): value for value in values}
    usual = values[0] if default is None else default
    _restore(name, key or name, usual, lambda text: by_text[text.casefold()], values.__contains__)
    value = widget(label, values, **kept(key or name), **more)
    return _recorded(name, value, usual, str(value))


def several(label: str, options: Mapping[str, str], name: str, **more: Any) -> list[str]:
    """Any of ``options``, as pills. One that is not on offer here is dropped."""

    def parse(text: str) -> list[str]:
        if not set(text.split("-")) <= set(options):
            raise ValueError(text)
        return text.split("-")

    _restore(name, name, list[str](), parse, lambda _: True)
    st.session_state[name] = [each for each in st.session_state[name] if each in options]
    titles = options.__getitem__
    picked = st.pills(
        label, list(options), selection_mode="multi", format_func=titles, **kept(name), **more
    )
    return _recorded(name, picked, [], "-".join(picked))


def held(name: str, options: Sequence[T], default: T) -> T:
    """One of ``options`` that no widget holds: the state's ``name``, while it is on offer."""
    by_text = {str(value): value for value in options}
    if (linked := linked_value(name, by_text.__getitem__)) is not None:
        st.session_state[name] = linked
    picked = by_text.get(str(st.session_state.get(name)), default)
    return _recorded(name, picked, default, str(picked))


def held_share(name: str, default: float) -> float:
    """The same for a number from 0 to 1."""
    _restore(name, name, default, lambda text: _within(float(text), 0, 1), lambda _: True)
    return _recorded(name, st.session_state[name], default, f"{st.session_state[name]:.10g}")


def revise(name: str, value: object, default: object) -> None:
    """Note what the browser has changed by itself, in a run that draws no page."""
    st.session_state[name] = value
    withhold(name)
    _recorded(name, value, default, f"{value:.10g}" if isinstance(value, float) else str(value))
    publish()


def slider(label: str, low: N, high: N, default: N, name: str, key: str = "", **more: Any) -> N:
    def parse(text: str) -> N:
        return _within(type(default)(text), low, high)

    _restore(name, key or name, default, parse, lambda value: low <= value <= high)
    value = st.slider(label, low, high, **kept(key or name), **more)
    return _recorded(name, value, default, f"{value:.10g}")


def span(
    label: str, limits: Sequence[float], default: Sequence[float], name: str, key: str, **more: Any
) -> tuple[float, float]:
    """A slider with two ends."""
    (low, high), usual = map(float, limits), tuple(map(float, default))

    def parse(text: str) -> tuple[float, ...]:
        first, last = sorted(_within(float(end), low, high) for end in text.split("to"))
        return first, last

    _restore(name, key, usual, parse, lambda _: True)
    first, last = st.slider(label, low, high, **kept(key), **more)
    return _recorded(name, (first, last), usual, f"{first:.10g}to{last:.10g}")


def toggle(label: str, name: str, default: bool = False, **more: Any) -> bool:
    switch(name, default)
    value = st.toggle(label, **kept(name), **more)
    return _recorded(name, value, default, str(int(value)))


def switch(name: str, default: bool = False) -> bool:
    """A toggle's value, on a page that need not draw it."""
    _restore(name, name, default, {"0": False, "1": True}.__getitem__, lambda _: True)
    return _recorded(name, st.session_state[name], default, str(int(st.session_state[name])))


def _choices() -> set[str]:
    linked = set(st.query_params) - set(st.query_params.get("auto", "").split("-"))
    return st.session_state.setdefault("link_choices", linked)


def _restore(
    name: str, key: str, default: T, parse: Callable[[str], T], is_valid: Callable[[T], bool]
) -> None:
    value = linked_value(name, parse)
    if value is not None:
        st.session_state[key] = value
    elif key not in st.session_state or not is_valid(st.session_state[key]):
        st.session_state[key] = default


def _recorded(name: str, value: T, default: object, text: str) -> T:
    if value != default or name.endswith(_ALWAYS):
        put(name, text)
    return value


def _within(value: N, low: float, high: float) -> N:
    if math.isnan(value) or not low <= value <= high:
        raise ValueError(value)
    return value
