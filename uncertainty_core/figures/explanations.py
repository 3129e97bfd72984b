"""Exhibits of explanations: one image, one image under several methods, and a grid of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.exhibit import Exhibit
from uncertainty_core.figures.panels import Panel, class_panels, laid_over, main_panels, shorten
from uncertainty_core.figures.plate import Block, Row, Text
from uncertainty_core.figures.words import clear_effect, familiarity, method_of, verdict
from uncertainty_core.inputs.image import Pixels

PanelName = Literal["input", "belief", "vacuity", "dissonance", "conflict"]

CLASSES_PER_ROW = 6
SCALES = "Unless stretched, the scales run from 0 to 1, and to 0.5 for dissonance."


def explanation_exhibit(result: Findings, original: Pixels | None = None) -> Exhibit[Findings]:
    origin, opinion = result.origin, result.opinion
    caption = (
        f"Uncertainty maps of the model {origin.model_name}, by {method_of(result)}. "
        f"{verdict(result)} Its belief in “{result.label}” is {opinion.belief.max():.2f}, with "
        f"vacuity {opinion.vacuity:.2f} and dissonance {opinion.dissonance:.2f}. "
        f"{clear_effect(result)} {SCALES} {origin.notice}"
    )
    classes = {"class": origin.classes, "evidence": opinion.evidence, "belief": opinion.belief}
    classes |= {"probability": opinion.probability, "adjusted_belief": result.adjusted.belief}
    tables = {
        "scores": pd.DataFrame([result.row()]),
        "classes": pd.DataFrame(classes),
        "familiarity": pd.DataFrame({"calibration_ood_score": origin.held_out_scores}),
    }
    plate, arrays = explanation_plate(result, original), explanation_arrays(result)
    return Exhibit(origin.options.method, result, plate, caption.strip(), tables, arrays)


def explanation_plate(result: Findings, original: Pixels | None = None) -> list[Block]:
    """The verdict, the input with its maps, and the per-class maps (UAM figure 1)."""
    panels, classes = laid_over(main_panels(result), result, original), class_panels(result)
    return [
        *heading(verdict(result), [result], method_of(result)),
        Row(panels, len(panels)),
        *[Row(classes, CLASSES_PER_ROW, bars=False)] * (len(classes) > 1),
        *_footer([result]),
    ]


def explanation_arrays(result: Findings) -> dict[str, NDArray[Any]]:
    maps = result.maps
    arrays: dict[str, NDArray[Any]] = {
        "evidence": result.opinion.evidence,
        "adjusted_evidence": result.adjusted.evidence,
        "belief": maps.belief,
        "vacuity": maps.vacuity,
        "dissonance": maps.dissonance,
        "class_indices": np.array(list(maps.by_class)),
        "class_maps": np.stack(list(maps.by_class.values())),
    }
    if result.conflict_map is not None:
        arrays["conflict"] = result.conflict_map
    return arrays


def comparison_exhibit(
    results: Sequence[Findings], original: Pixels | None = None
) -> Exhibit[Sequence[Findings]]:
    """One image's maps, a row per method."""
    first = results[0]
    rows = [
        Row(
            laid_over(main_panels(result), result, original),
            columns=4,
            titles=result is first,
            bars=result is results[-1],
            label=method_of(result),
        )
        for result in results
    ]
    caption = (
        f"One opinion of the model {first.origin.model_name}, placed by "
        f"{', '.join(map(method_of, results))} (rows). {verdict(first)} {SCALES} "
        f"{first.origin.notice}"
    )
    plate: list[Block] = [*heading(verdict(first), results), *rows, *_footer(results)]
    numbers = _numbers({result.origin.options.method: result for result in results})
    return Exhibit("methods", results, plate, caption.strip(), *numbers)


def grid_exhibit(
    rows: Sequence[Sequence[Findings]], labels: Sequence[str], shown: Sequence[PanelName]
) -> Exhibit[Sequence[Sequence[Findings]]]:
    """A row per image, with the ``shown`` panels for each of its results (UAM figure 6).

    The input is drawn once per row: first if it is first in ``shown``, and otherwise last.
    """
    results = [result for row in rows for result in row]
    by_model = any(len({result.origin.model_digest for result in row}) > 1 for row in rows)
    plate: list[Block] = []
    for row, label in zip(rows, labels, strict=True):
        maps = [panel for result in row for panel in _cells(result, shown, by_model)]
        answer = "" if by_model else f"“{shorten(row[0].label, 18)}”"
        inputs = [Panel("Input", answer, row[0].image.pixels)] * ("input" in shown)
        panels = [*inputs, *maps] if shown[0] == "input" else [*maps, *inputs]
        plate.append(
            Row(panels, len(panels), bars=row is rows[-1], label=label if any(labels) else None)
        )
    notices = dict.fromkeys(result.origin.notice for result in results)
    plate += [Text(notice, "notice") for notice in notices if notice]
    models = ", ".join(dict.fromkeys(result.origin.model_name for result in results))
    methods = ", ".join(dict.fromkeys(map(method_of, results)))
    caption = (
        f"Maps of {len(rows)} image{'s' * (len(rows) > 1)} (rows) under {models}, by {methods}. "
        f"{SCALES} {' '.join(notices)}"
    )
    cells = {f"row{i}_column{j}": x for i, row in enumerate(rows, 1) for j, x in enumerate(row, 1)}
    return Exhibit("grid", rows, plate, caption.strip(), *_numbers(cells))


def heading(title: str, results: Sequence[Findings], *details: str) -> list[Text]:
    origin = results[0].origin
    return titled(title, origin.model_name, origin.notice, *details)


def titled(title: str, model: str, notice: str, *details: str) -> list[Text]:
    """A figure's first lines. A model's notice stays even when all other words are left out."""
    lines = [Text(title, "title"), Text(" · ".join(filter(None, [model, *details])), "note")]
    return lines + [Text(notice, "notice")] * bool(notice)


def _cells(result: Findings, shown: Sequence[PanelName], by_model: bool) -> list[Panel]:
    about = f"{result.origin.model_name}: “{result.label}”" if by_model else method_of(result)
    panels = dict(zip(get_args(PanelName), main_panels(result), strict=False))
    wanted = (name for name in shown if name != "input" and name in panels)
    return [replace(panels[name], subtitle=shorten(about, 40)) for name in wanted]


def _numbers(
    results: Mapping[str, Findings],
) -> tuple[dict[str, pd.DataFrame], dict[str, NDArray[Any]]]:
    scores = pd.DataFrame(
        {"result": key, "model": result.origin.model_name} | result.row()
        for key, result in results.items()
    )
    arrays = {
        f"{key}_{name}": array
        for key, result in results.items()
        for name, array in explanation_arrays(result).items()
    }
    return {"scores": scores}, arrays


def _footer(results: Sequence[Findings]) -> list[Text]:
    first = results[0]
    vacuity = f"Vacuity after CLEAR: {first.adjusted.vacuity:.2f}."
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    lines = (f"{clear_effect(first)} {vacuity}", familiarity(first), *warnings)
    return [Text(line, "note") for line in lines]
