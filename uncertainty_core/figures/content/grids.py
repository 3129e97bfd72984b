"""Figures with several explanations: one image under several methods, and a grid of images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import pandas as pd

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.attribution import METHODS
from uncertainty_core.errors import counted
from uncertainty_core.figures.content import words
from uncertainty_core.figures.content.blocks import Block, R_co, ResultFigure, Row, Text
from uncertainty_core.figures.content.explanations import (
    SCALES,
    array_cuts,
    caveats,
    explanation_arrays,
    footer,
    heading,
    notes_of,
)
from uncertainty_core.figures.content.map_panels import (
    DOTS,
    INPUT,
    dot_size,
    export_panels,
    main_panels,
    map_panel,
)
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.inputs.image import Pixels
from uncertainty_core.maps import ALWAYS, MAPS

CORNERS = "The number in a map's corner is the whole image's, or a segmenter's main region's."


def comparison_figure(
    results: Sequence[Findings], original: Pixels | None = None
) -> ResultFigure[Sequence[Findings]]:
    """One image's maps, a row per method."""
    first, methods = results[0], list(map(words.method_title, results))
    shown = list(
        dict.fromkeys([INPUT, *(x for each in results for x in each.origin.options.shown)])
    )
    rows = _grid_rows([_row([each], shown, original) for each in results], methods)
    notes = notes_of(panel for each in results for panel in main_panels(each).values())
    caption = (
        f"One opinion of the model {first.origin.model_name}, placed by {', '.join(methods)} "
        f"(rows). {words.verdict(first)} {CORNERS} {words.weighing(first)} {notes} "
        f"{' '.join(_why_empty(results, shown))} "
        f"{caveats(results)}"
    )
    below = Text(" ".join([notes, *_why_empty(results, shown)]), "note")
    blocks: list[Block] = [*heading(words.verdict(first), results), *rows, below, *footer(results)]
    named = {result.origin.options.method_name: result for result in results}
    return _with_numbers(ResultFigure("methods", results, blocks, caption), named)


def grid_figure(
    rows: Sequence[Sequence[Findings]],
    labels: Sequence[str],
    shown: Sequence[str],
    originals: Sequence[Pixels | None],
) -> ResultFigure[Sequence[Sequence[Findings]]]:
    """A row per image, with the ``shown`` panels for each of its results (UAM figure 6).

    The input is drawn once per row: first if it is first in ``shown``, and otherwise last.
    """
    results = [result for row in rows for result in row]
    panels = [_row(row, shown, original) for row, original in zip(rows, originals, strict=True)]
    notices = dict.fromkeys(result.origin.notice for result in results)
    blocks: list[Block] = [*_grid_rows(panels, labels), *(Text(x, "notice") for x in notices if x)]
    by_row = (
        f"{x or f'Row {n}'}: {_about(row)}."
        for n, (row, x) in enumerate(zip(rows, labels, strict=True), 1)
    )
    apart = [MAPS[x].quantity.name for x in shown if x != INPUT and MAPS[x].needs_positions]
    caption = [
        f"Maps of {counted(len(rows), 'image')} (rows).",
        *by_row,
        f"{' and '.join(apart)}: by local opinions, whatever the method." if apart else "",
        CORNERS,
        DOTS if any(map(dot_size, results)) else "",
        *_why_empty(results, shown),
        *_by_model(results, words.weighing),
        SCALES,
        *_by_model(
            results, lambda each: f"{each.origin.readout_note} {each.origin.notice}".strip()
        ),
    ]
    cells = {f"row{i}_column{j}": x for i, row in enumerate(rows, 1) for j, x in enumerate(row, 1)}
    return _with_numbers(ResultFigure("grid", rows, blocks, " ".join(filter(None, caption))), cells)


def _row(row: Sequence[Findings], shown: Sequence[str], original: Pixels | None) -> list[Panel]:
    """Under the heads of their columns. A map that no method makes is drawn once for each model."""
    models = {result.origin.model_digest for result in row}
    names, panels, drawn = [x for x in shown if x != INPUT], list[Panel](), set[object]()
    is_answered = INPUT in shown and len(models) == 1
    for place, result in enumerate(row):
        answer = "" if is_answered else words.answer(result)
        for name in names:
            source = _source(result, name)
            key = result.origin.model_digest, name, source or place
            if key in drawn and not MAPS[name].follows_method:
                continue
            drawn.add(key)
            parts = [result.origin.model_name] * (len(models) > 1)
            parts += [source] * (
                len({words.method_title(x) + str(x.origin.options.layer) for x in row}) > 1
            )
            panel, head = map_panel(result, name), " by ".join(filter(None, parts))
            corner, answer = " ".join(filter(None, [answer, _corner(result, name, panel)])), ""
            empty = panel.why_empty.partition(":")[0]  # the caption says why
            panel = replace(panel, subtitle=head, corner=corner, ends=None, why_empty=empty)
            panels += export_panels([panel], result, original)
    if INPUT in shown:
        image = Panel(
            "Input", "", row[0].image.pixels, corner=words.answer(row[0], 40) * is_answered
        )
        panels.insert(
            0 if shown[0] == INPUT else len(panels), *export_panels([image], row[0], original)
        )
    return panels


def _source(result: Findings, name: str) -> str:
    if not MAPS[name].follows_method:
        return METHODS["local"].title if MAPS[name].needs_positions else "CLEAR"
    return " at ".join(filter(None, [words.method_title(result), result.origin.options.layer]))


def _corner(result: Findings, name: str, panel: Panel) -> str:
    opinion, focus = result.ingredients.opinion, result.ingredients.focus
    if name not in ALWAYS:
        return "{1}, not {0}".format(*panel.ends) if panel.ends else ""
    if name != "belief":
        return f"{getattr(opinion, name):.2f}"
    of_class = f" in {result.origin.classes[focus.target]}" * (focus.target != focus.predicted)
    return f"{opinion.belief[focus.target]:.2f}{of_class}"


def _grid_rows(rows: Sequence[Sequence[Panel]], labels: Sequence[str]) -> list[Row]:
    """Rows under the same heads share their colour bars, and so each column has one scale."""
    blocks: list[Row] = []
    for run in _runs([[(x.title, x.subtitle) for x in row] for row in rows]):
        columns = list(map(_on_one_scale, zip(*(rows[place] for place in run), strict=True)))
        for place, panels in zip(run, zip(*columns, strict=True), strict=True):
            label = labels[place] if any(labels) else None
            blocks.append(
                Row(panels, len(panels), place == run[-1], place == run[0], label, in_grid=True)
            )
    return blocks


def _runs(heads: Sequence[object]) -> Iterator[list[int]]:
    return (list(run) for _, run in groupby(range(len(heads)), heads.__getitem__))


def _on_one_scale(column: Sequence[Panel]) -> list[Panel]:
    mapped = [each.quantity for each in column if each.values is not None]
    quantity = max(mapped, key=lambda each: each.top, default=column[0].quantity)
    return [replace(each, quantity=quantity) for each in column]


def _by_model(results: Sequence[Findings], say: Callable[[Findings], str]) -> list[str]:
    """Once if it holds for all, and otherwise under each model's name."""
    said = dict.fromkeys((each.origin.model_name, say(each)) for each in results)
    if len(texts := {text for _, text in said}) == 1:
        return list(texts)
    return [f"{model}: {text}" for model, text in said if text]


def _why_empty(results: Sequence[Findings], shown: Sequence[str]) -> list[str]:
    panels = (map_panel(each, name) for each in results for name in shown if name != INPUT)
    reasons = ((x.title.lower(), x.why_empty.partition(": ")[2]) for x in panels)
    return [f"A {name} map is empty where {why}." for name, why in dict.fromkeys(reasons) if why]


def _about(row: Sequence[Findings]) -> str:
    by_model: dict[tuple[str, str], list[str]] = {}
    for each in row:
        answer = each.origin.model_name, words.answer(each, 80)
        by_model.setdefault(answer, []).append(_source(each, "belief"))
    return "; ".join(
        f"{answer} under {model}, by {', '.join(dict.fromkeys(methods))}"
        for (model, answer), methods in by_model.items()
    )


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
    cuts = {
        f"{key}_{name}": cut for key, x in results.items() for name, cut in array_cuts(x).items()
    }
    return replace(figure, tables={"scores": scores}, arrays=arrays, cuts=cuts)
