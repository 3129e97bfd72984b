"""Bytes as text, and text that any file can hold."""

import re

_CONTROL_SPACE = re.compile("[\t\v\f\r\x1c-\x1f\x85]")
_NO_CHARACTER = re.compile("[\0-\x08\x0e-\x1b\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With U+FFFD for each control code or stray byte, which XML, TeX and fonts refuse."""
    return _NO_CHARACTER.sub("\ufffd", _CONTROL_SPACE.sub(" ", text))


def text_of(content: bytes, legacy: str = "cp1252") -> tuple[str, str]:
    """The text and its encoding: that of a byte order mark, or UTF-8, or else ``legacy``."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=["utf-8", legacy])
    return found.unicode_markup or "", found.original_encoding or "utf-8"
