"""Bytes as text."""


def text_of(content: bytes, legacy: str = "cp1252") -> tuple[str, str]:
    """The text and its encoding: that of a byte order mark, or UTF-8, or else ``legacy``."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=["utf-8", legacy])
    return found.unicode_markup or "", found.original_encoding or "utf-8"
