"""Plates of explanations: one image, or one image under several methods."""

from collections.abc import Sequence

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.attribution import METHODS
from uncertainty_core.figures.panels import class_panels, laid_over, main_panels
from uncertainty_core.figures.plate import Block, Row, Text
from uncertainty_core.figures.words import clear_effect, familiarity, verdict
from uncertainty_core.inputs.image import Pixels

CLASSES_PER_ROW = 6


def explanation_plate(result: Findings, original: Pixels | None = None) -> list[Block]:
    """The verdict, the input with its maps, and the per-class maps (UAM figure 1)."""
    panels, classes = laid_over(main_panels(result), result, original), class_panels(result)
    return [
        *_header(result, METHODS[result.origin.options.method].title),
        Row(panels, len(panels)),
        *[Row(classes, CLASSES_PER_ROW, bars=False)] * (len(classes) > 1),
        *_footer([result]),
    ]


def comparison_plate(results: Sequence[Findings], original: Pixels | None = None) -> list[Block]:
    """One image's maps, a row per method (UAM figure 6)."""
    rows = [
        Row(
            laid_over(main_panels(result), result, original),
            columns=4,
            titles=result is results[0],
            bars=result is results[-1],
            label=METHODS[result.origin.options.method].title,
        )
        for result in results
    ]
    return [*_header(results[0], ""), *rows, *_footer(results)]


def _header(result: Findings, method: str) -> list[Text]:
    source = " · ".join(filter(None, [result.origin.model_name, method, result.origin.notice]))
    return [Text(verdict(result), "title"), Text(source, "note")]


def _footer(results: Sequence[Findings]) -> list[Text]:
    first = results[0]
    vacuity = f"Vacuity after CLEAR: {first.adjusted.vacuity:.2f}."
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    lines = (f"{clear_effect(first)} {vacuity}", familiarity(first), *warnings)
    return [Text(line, "note") for line in lines]
