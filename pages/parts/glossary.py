"""The glossary, the help texts that are taken from it, and the app's other texts."""

import tomllib
from functools import cache
from typing import Any

from uncertainty_core.locations import app_root
from uncertainty_core.maps import MAPS


def glossary() -> dict[str, str]:
    """The general terms, and then each map's own definition."""
    return texts("glossary") | {f"{x.quantity.name} map": x.definition for x in MAPS.values()}


def help_for(*terms: str) -> str:
    """A help text. Several terms are each named."""
    if len(terms) == 1:
        return glossary()[terms[0]]
    return "\n\n".join(f"**{term}:** {glossary()[term]}" for term in terms)


@cache
def texts(name: str) -> dict[str, Any]:
    """The TOML file of that name in assets/."""
    return tomllib.loads((app_root() / "assets" / f"{name}.toml").read_text(encoding="utf-8"))
