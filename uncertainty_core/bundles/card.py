"""The model card, generated from a bundle's description."""

import pandas as pd

from uncertainty_core.bundles.spec import Description, Measure
from uncertainty_core.text import escape


def model_card(name: str, spec: Description) -> str:
    """The whole card, as Markdown."""
    return f"# {escape(name)}\n\n{card_body(spec)}"


def card_body(spec: Description, heading: str = "##") -> str:
    """The card below its title."""
    about, provenance = spec.about, spec.provenance
    recipe = ", ".join(f"{key}={_plain(value)}" for key, value in provenance.recipe.items())
    sections = {
        "Measured figures": _table(spec.measures),
        "Limits": "\n".join(f"- {escape(x)}" for x in about.limits + provenance.warnings),
        "Data": _facts(
            Source=about.data,
            Credit=about.credit,
            Terms=about.terms,
            Split=provenance.split,
            Calibrated=provenance.recalibration and f"afterwards, on {provenance.recalibration}",
        ),
        "Model": _facts(**spec.facts(), Recipe=recipe),
    }
    blocks = [escape(about.summary), about.notice and f"**{escape(about.notice)}**"]
    blocks += [f"{heading} {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(block for block in blocks if block) + "\n"


def measures_table(spec: Description) -> pd.DataFrame:
    rows = [
        (each.name, each.value, *(each.interval or (None, None)), each.on, spec.about.notice)
        for each in spec.measures
    ]
    table = pd.DataFrame(rows, columns=["figure", "value", "low", "high", "measured on", "notice"])
    return table if spec.about.notice else table.drop(columns="notice")


def _facts(**facts: str) -> str:
    return "\n".join(f"- **{key}:** {escape(text)}" for key, text in facts.items() if text)


def _table(measures: tuple[Measure, ...]) -> str:
    """What was measured on is named once for a run of rows."""
    rows, before = [], ""
    for each in measures:
        interval = f" ({'–'.join(map(each.spelt, each.interval))})" if each.interval else ""
        on, before = escape(each.on) if each.on != before else "same", each.on
        rows.append(f"| {escape(each.name)} | {each.spelt(each.value)}{interval} | {on} |")
    header = ["| Figure | Value (95% interval) | Measured on |", "| --- | --- | --- |"]
    return "\n".join(header + rows) if rows else ""


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)
