"""Other people's text inside our Markdown."""

import re


def escape(text: str) -> str:
    """``text`` on one line, with everything that Markdown or Streamlit would act on disarmed."""
    text = " ".join(text.split())
    text = re.sub(r"[\\`*_\[\]<>$~|#&]", r"\\\g<0>", text)
    # Links, emoji codes and typographic arrows are found after escapes are undone, so only an
    # invisible word joiner can break them up.
    text = re.sub(r"(?i)(:(?=[\w/+-])|\bwww(?=\.)|\S(?=@\w)|(?<!\S)-(?=-\s))", "\\1\u2060", text)
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)
