"""Figures of explanations: one image, one image under several methods, and a grid of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.errors import counted
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content import map_panels, words
from uncertainty_core.figures.content.blocks import Block, R_co, ResultFigure, Row, Text
from uncertainty_core.figures.content.panels import Panel, shorten
from uncertainty_core.figures.content.redaction import marked
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Pixels

CLASSES_PER_ROW = 6
SCALES = "Unless stretched, the scales are fixed, so that images can be compared."


def explanation_figure(result: Findings, original: Pixels | None = None) -> ResultFigure[Findings]:
    origin, opinion = result.origin, result.opinion
    after = f"{words.clear_effect(result)} After it, {_scores(result.label, result.adjusted)}."
    caption = (
        f"Uncertainty maps of the model {origin.model_name}, {words.by_method(result)}. "
        f"{words.verdict(result)} Before CLEAR, {_scores(result.label, opinion)}. "
        f"{after if len(origin.held_out_scores) else words.familiarity(result)} "
        f"{words.weighing(result)} {notes_of(map_panels.main_panels(result).values())} "
        f"{_caveats([result])}"
    )
    classes = {"class": origin.classes, "evidence": opinion.evidence, "belief": opinion.belief}
    classes |= {"probability": opinion.probability, "adjusted_belief": result.adjusted.belief}
    tables = {
        "scores": pd.DataFrame([result.row()]),
        "classes": pd.DataFrame(classes),
        "familiarity": pd.DataFrame({"calibration_ood_score": origin.held_out_scores}),
    }
    blocks, arrays = explanation_blocks(result, original), explanation_arrays(result)
    name = origin.options.method_name
    return ResultFigure(name, result, blocks, caption, tables, arrays, cuts=_cuts(result))


def explanation_blocks(result: Findings, original: Pixels | None = None) -> list[Block]:
    """The verdict, the input with its maps, and the per-class maps (UAM figure 1)."""
    panels = marked(map_panels.main_panels(result, original).values(), result.image)
    # Names on a map need room, so such a map shares the first row with the input alone.
    named = [panel for panel in panels[1:] if panel.names is not None]
    others = [panel for panel in panels[1:] if panel.names is None]
    rows = [panels[:1] + named, others] if named else [panels]
    blocks: list[Block] = [*heading(words.verdict(result), [result], words.method_title(result))]
    blocks += [Row(row, max(2, len(row))) for row in rows if row]
    blocks.append(Text(notes_of(panels), "note"))
    if len(classes := map_panels.class_panels(result)) > 1:
        classes = map_panels.export_panels(classes, result, original)
        blocks.append(Text(map_panels.about_class_panels(result), "heading"))
        blocks.append(Row(classes, CLASSES_PER_ROW, bars=False))
    return [*blocks, *_footer([result])]


def notes_of(panels: Iterable[Panel]) -> str:
    """How to read each map, in one paragraph."""
    return " ".join(dict.fromkeys(f"{x.quantity.name}: {x.note}" for x in panels if x.note))


def explanation_arrays(result: Findings) -> dict[str, NDArray[Any]]:
    maps = result.maps
    return {
        "evidence": result.opinion.evidence,
        "adjusted_evidence": result.adjusted.evidence,
        **maps.named,
        "class_indices": np.array(list(maps.by_class)),
        "class_maps": np.stack(list(maps.by_class.values())),
    }


def comparison_figure(
    results: Sequence[Findings], original: Pixels | None = None
) -> ResultFigure[Sequence[Findings]]:
    """One image's maps, a row per method."""
    first = results[0]
    rows, labelling = [], labelled_rows([each.origin.options for each in results])
    for result, (titles, bars) in zip(results, labelling, strict=True):
        panels = marked(map_panels.main_panels(result, original).values(), result.image)
        rows.append(Row(panels, len(panels), bars, titles, words.method_title(result)))
    notes = notes_of(panel for row in rows for panel in row.panels)
    caption = (
        f"One opinion of the model {first.origin.model_name}, placed by "
        f"{', '.join(map(words.method_title, results))} (rows). {words.verdict(first)} "
        f"{words.weighing(first)} {notes} {_caveats(results)}"
    )
    blocks: list[Block] = [
        *heading(words.verdict(first), results),
        *rows,
        Text(notes, "note"),
        *_footer(results),
    ]
    named = {result.origin.options.method_name: result for result in results}
    return _with_numbers(ResultFigure("methods", results, blocks, caption), named)


def labelled_rows(rows: Sequence[Options]) -> list[tuple[bool, bool]]:
    """Which rows get titles, and which bars. Attribution methods share theirs."""
    kinds = [None, *(each.method == "local" for each in rows), None]
    return [
        (own != above, own != below)
        for above, own, below in zip(kinds, kinds[1:], kinds[2:], strict=False)
    ]


def grid_figure(
    rows: Sequence[Sequence[Findings]],
    labels: Sequence[str],
    shown: Sequence[str],
    originals: Sequence[Pixels | None] = (),
) -> ResultFigure[Sequence[Sequence[Findings]]]:
    """A row per image, with the ``shown`` panels for each of its results (UAM figure 6).

    The input is drawn once per row: first if it is first in ``shown``, and otherwise last.
    """
    results = [result for row in rows for result in row]
    by_model = any(len({result.origin.model_digest for result in row}) > 1 for row in rows)
    blocks: list[Block] = []
    for row, label, original in zip(rows, labels, originals or [None] * len(rows), strict=True):
        panels: list[Panel] = []
        for each in row:
            own = _cells(each, shown, by_model, compared=len(row) > 1)
            panels += map_panels.export_panels(own, each, original)
        if map_panels.INPUT in shown:
            image = Panel("Input", "" if by_model else words.answer(row[0]), row[0].image.pixels)
            (image,) = map_panels.export_panels([image], row[0], original)
            panels.insert(0 if shown[0] == map_panels.INPUT else len(panels), image)
        blocks.append(
            Row(panels, len(panels), bars=row is rows[-1], label=label if any(labels) else None)
        )
    notices = dict.fromkeys(result.origin.notice for result in results)
    blocks += [Text(notice, "notice") for notice in notices if notice]
    models = ", ".join(dict.fromkeys(result.origin.model_name for result in results))
    methods = ", ".join(dict.fromkeys(map(words.method_title, results)))
    caption = (
        f"Maps of {counted(len(rows), 'image')} (rows) under {models}, by {methods}. "
        f"{words.weighing(results[0])} {_caveats(results)}"
    )
    cells = {f"row{i}_column{j}": x for i, row in enumerate(rows, 1) for j, x in enumerate(row, 1)}
    return _with_numbers(ResultFigure("grid", rows, blocks, caption), cells)


def heading(title: str, results: Sequence[Findings], *details: str) -> list[Text]:
    origin = results[0].origin
    return titled(title, origin.model_name, origin.notice, *details)


def titled(title: str, model: str, notice: str, *details: str) -> list[Text]:
    """A figure's first lines. A model's notice stays even when all other words are left out."""
    lines = [Text(title, "title"), Text(" · ".join(filter(None, [model, *details])), "note")]
    return [*lines, Text(notice, "notice")] if notice else lines


def _scores(label: str, opinion: Opinion) -> str:
    return (
        f"the belief in “{label}” is {opinion.belief.max():.2f}, with vacuity "
        f"{opinion.vacuity:.2f} and dissonance {opinion.dissonance:.2f}"
    )


def _caveats(results: Sequence[Findings]) -> str:
    """How a caption ends."""
    notes = [text for each in results for text in (each.origin.readout_note, each.origin.notice)]
    return " ".join(dict.fromkeys(filter(None, [SCALES, *notes])))


def _cells(result: Findings, shown: Sequence[str], by_model: bool, compared: bool) -> list[Panel]:
    about = " at ".join(filter(None, [words.method_title(result), result.origin.options.layer]))
    about = shorten(f"{result.origin.model_name} by {about}" if by_model else about, 40)
    if result.latent.unfamiliar and (by_model or map_panels.INPUT not in shown):
        about += ", unfamiliar"
    panels = [map_panels.map_panel(result, name) for name in shown if name != map_panels.INPUT]
    if compared and len(panels) == 1:  # what tells the columns apart heads them
        return [replace(x, title=about, subtitle=f"{x.title} {x.subtitle}") for x in panels]
    return [replace(x, subtitle=f"{about}; {x.subtitle}".rstrip("; ")) for x in panels]


def _cuts(result: Findings) -> dict[str, AnatomyMask]:
    """The masks for its arrays. Local opinions need none: they are too coarse to show text."""
    cut = None if result.ingredients.is_local else AnatomyMask.of(result.image)
    return dict.fromkeys([*result.maps, "class_maps"], cut) if cut else {}


def _with_numbers(
    figure: ResultFigure[R_co], results: Mapping[str, Findings]
) -> ResultFigure[R_co]:
    scores = pd.DataFrame(
        {"result": key, "model": x.origin.model_name} | x.row() | {"method": words.method_title(x)}
        for key, x in results.items()
    )
    arrays = {
        f"{key}_{name}": array
        for key, result in results.items()
        for name, array in explanation_arrays(result).items()
    }
    cuts = {f"{key}_{name}": cut for key, x in results.items() for name, cut in _cuts(x).items()}
    return replace(figure, tables={"scores": scores}, arrays=arrays, cuts=cuts)


def _footer(results: Sequence[Findings]) -> list[Text]:
    first = results[0]
    vacuity = f"Vacuity after CLEAR: {first.adjusted.vacuity:.2f}."
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    lines = [
        f"{words.clear_effect(first)} {vacuity} {words.weighing(first)}",
        words.familiarity(first),
        *warnings,
        first.origin.readout_note,
    ]
    return [Text(line, "note") for line in lines if line]
