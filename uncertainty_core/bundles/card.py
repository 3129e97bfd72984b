"""The model card, generated from a bundle's description."""

import pandas as pd

from uncertainty_core.bundles.spec import Measure, Spec
from uncertainty_core.markdown import escape

MAX_CLASSES_LISTED = 30


def model_card(name: str, spec: Spec) -> str:
    """The whole card, as Markdown."""
    return f"# {escape(name)}\n\n{card_body(spec)}"


def card_body(spec: Spec, heading: str = "##") -> str:
    """The card below its title."""
    about, provenance = spec.about, spec.provenance
    recipe = ", ".join(f"{key} = {_plain(value)}" for key, value in provenance.recipe.items())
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
        "Model": _facts(
            Classes=_classes(spec.classes),
            Network=_network(spec),
            Input="{} x {} pixels, ".format(*spec.preprocessing.size)
            + ("grey" if len(spec.preprocessing.fill) == 1 else "colour"),
            CLEAR=" and ".join(spec.presets) + (" presets" if spec.presets[1:] else " preset"),
            Recipe=recipe,
        ),
    }
    blocks = [escape(about.summary), about.notice and f"**{escape(about.notice)}**"]
    blocks += [f"{heading} {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(block for block in blocks if block) + "\n"


def measures_table(spec: Spec) -> pd.DataFrame:
    rows = [
        (each.name, each.value, *(each.interval or (None, None)), each.on, spec.about.notice)
        for each in spec.measures
    ]
    table = pd.DataFrame(rows, columns=["figure", "value", "low", "high", "measured on", "notice"])
    return table if spec.about.notice else table.drop(columns="notice")


def _facts(**facts: str) -> str:
    return "\n".join(f"- **{key}:** {escape(text)}" for key, text in facts.items() if text)


def _table(measures: tuple[Measure, ...]) -> str:
    rows = [
        f"| {escape(measure.name)} | {measure.value:.1%} | "
        + ("{:.1%} to {:.1%}".format(*measure.interval) if measure.interval else "")
        + f" | {escape(measure.on)} |"
        for measure in measures
    ]
    header = ["| Figure | Value | 95% interval | Measured on |", "| --- | ---: | --- | --- |"]
    return "\n".join(header + rows) if rows else ""


def _classes(classes: tuple[str, ...]) -> str:
    more = len(classes) - MAX_CLASSES_LISTED
    return ", ".join(classes[:MAX_CLASSES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _network(spec: Spec) -> str:
    architecture = spec.architecture
    name = architecture.name
    if architecture.hub:
        name = f"{architecture.hub.repository}, frozen and fetched from the Hugging Face hub"
    elif architecture.source != "doubtmap":
        name = f"{name} ({architecture.source})"
    return f"{name}; {spec.activation} evidence"


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)
