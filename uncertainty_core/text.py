"""Untrusted text: decode it, escape it for Markdown, and replace what is not printable."""

import re

_CONTROL_SPACE = re.compile("[\t\v\f\r\x1c-\x1f\x85]")
_NO_CHARACTER = re.compile("[\0-\x08\x0e-\x1b\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    """``text`` on one line, with everything that Markdown or Streamlit would act on escaped."""
    text = " ".join(text.split())
    text = re.sub(r"[\\`*_\[\]<>$~|#&]", r"\\\g<0>", text)
    # Links, emoji codes and typographic arrows are found after escapes are undone, so only an
    # invisible word joiner can break them up.
    text = re.sub(r"(?i)(:(?=[\w/+-])|\bwww(?=\.)|\S(?=@\w)|(?<!\S)-(?=-\s))", "\\1\u2060", text)
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)


def for_visitors(message: str) -> str:
    """Without the remedies that name a command-line flag. The first sentence is the cause."""
    cause, *rest = re.split(r"(?<=\.) (?=[A-Z])", message)
    kept = [each for each in rest if not re.search(r" --[a-z]", each)]
    return " ".join([cause, *kept, *["The manual says what to do."] * (bool(rest) and not kept)])


def printable(text: str) -> str:
    """With U+FFFD for each control code or stray byte, which XML, TeX and fonts refuse."""
    return _NO_CHARACTER.sub("\ufffd", _CONTROL_SPACE.sub(" ", text))


def text_of(content: bytes, legacy: str = "cp1252") -> tuple[str, str]:
    """The text and its encoding: that of a byte order mark, or UTF-8, or else ``legacy``."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=["utf-8", legacy])
    return found.unicode_markup or "", found.original_encoding or "utf-8"
