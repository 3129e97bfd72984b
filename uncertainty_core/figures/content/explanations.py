"""The figure of one explanation, and the words that head and end any figure."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content import map_panels, words
from uncertainty_core.figures.content.blocks import Block, ResultFigure, Row, Text
from uncertainty_core.figures.content.panels import Panel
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
        f"{caveats([result])}"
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
    return ResultFigure(name, result, blocks, caption, tables, arrays, cuts=array_cuts(result))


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
    return [*blocks, *footer([result])]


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


def labelled_rows(rows: Sequence[Options]) -> list[tuple[bool, bool]]:
    """Which rows get titles, and which bars. Attribution methods share theirs."""
    kinds = [None, *(each.method == "local" for each in rows), None]
    return [
        (own != above, own != below)
        for above, own, below in zip(kinds, kinds[1:], kinds[2:], strict=False)
    ]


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


def caveats(results: Sequence[Findings]) -> str:
    """How a caption ends."""
    notes = [text for each in results for text in (each.origin.readout_note, each.origin.notice)]
    return " ".join(dict.fromkeys(filter(None, [SCALES, *notes])))


def array_cuts(result: Findings) -> dict[str, AnatomyMask]:
    """The masks for its arrays. Local opinions need none: they are too coarse to show text."""
    cut = None if result.ingredients.is_local else AnatomyMask.of(result.image)
    return dict.fromkeys([*result.maps, "class_maps"], cut) if cut else {}


def footer(results: Sequence[Findings]) -> list[Text]:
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
