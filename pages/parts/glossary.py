"""The words that the app explains, and the lessons' texts."""

import tomllib
from functools import cache
from typing import Any

from uncertainty_core.locations import app_root


def glossary() -> dict[str, str]:
    return texts("glossary")


def meaning(*terms: str) -> str:
    """A help text. Several terms are each named."""
    if len(terms) == 1:
        return glossary()[terms[0]]
    return "\n\n".join(f"**{term}:** {glossary()[term]}" for term in terms)


@cache
def texts(name: str) -> dict[str, Any]:
    return tomllib.loads((app_root() / "assets" / f"{name}.toml").read_text(encoding="utf-8"))
