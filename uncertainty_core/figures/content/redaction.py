"""De-identification: a figure as it may leave Doubtmap, with each scan cut to its anatomy.

A figure marks the panels and arrays that show a scan. The screen ignores the marks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace

import numpy as np

from uncertainty_core.errors import warn
from uncertainty_core.figures.content.blocks import (
    Block,
    FigureContent,
    R_co,
    ResultFigure,
    Row,
    Text,
)
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.image import Image

CUT = "Scans are cut to the anatomy. Outside it they are black, and each map shows its mean there."
WITHHELD = "No picture is shown where the header declares text burned into the pixels."
HOW_TO_ASK = (
    "The header declares text burned into the pixels, so the picture is withheld and attribution "
    "maps are blurred. If it names nobody, pass include_input=True, or --include-input."
)


@dataclass(frozen=True)
class ScanPanel(Panel):
    """A panel that shows a scan. No archive can store one, so it has to be redacted first."""

    cut: AnatomyMask = field(kw_only=True)


def with_cut(panels: Iterable[Panel], cut: AnatomyMask | None) -> list[Panel]:
    return [ScanPanel(**vars(each), cut=cut) if cut else each for each in panels]


def marked(panels: Iterable[Panel], image: Image) -> list[Panel]:
    """Panels that all show ``image``, or all its original, with the anatomy mask of a scan."""
    panels = list(panels)
    if not (image.medical and panels):
        return panels
    return with_cut(panels, AnatomyMask(anatomy_mask(panels[0].image), image.burned_in))


def is_medical(figure: ResultFigure[object]) -> bool:
    inputs = figure.source.inputs if figure.source else ()
    return any(_cuts(figure.blocks)) or any(each.image.medical for each in inputs)


def is_burned_in(figure: ResultFigure[object]) -> bool:
    return any(each.burned_in for each in _cuts(figure.blocks))


def redacted(figure: ResultFigure[R_co], include_input: bool | None = None) -> ResultFigure[R_co]:
    """What every export is made from.

    Args:
        include_input: True shows a scan whose header declares text, and leaves the arrays whole.
            False shows no picture of any input.
    """
    if include_input is None and is_burned_in(figure):
        warn(HOW_TO_ASK)
    cuts = {} if include_input else figure.cuts
    return replace(
        figure,
        blocks=redacted_blocks(figure.blocks, include_input),
        film=[redacted_blocks(frame, include_input) for frame in figure.film],
        caption=" ".join([figure.caption, *_remarks(figure.blocks, include_input)]),
        arrays={
            **figure.arrays,
            **{x: cut.stored_map(figure.arrays[x]) for x, cut in cuts.items()},
        },
        cuts={},
    )


def redacted_blocks(blocks: FigureContent, include_input: bool | None) -> list[Block]:
    def row(block: Row) -> Row:
        return replace(block, panels=[redacted_panel(x, include_input) for x in block.panels])

    remarks = [Text(each, "note") for each in _remarks(blocks, include_input)]
    return [*(row(block) if isinstance(block, Row) else block for block in blocks), *remarks]


def redacted_panel(panel: Panel, include_input: bool | None) -> Panel:
    plain = Panel(**{each.name: getattr(panel, each.name) for each in fields(Panel)})
    if isinstance(panel, ScanPanel):
        cut = panel.cut.at(panel.image.shape)
        plain = replace(plain, image=cut.picture(panel.image))
        if cut.burned_in and not include_input:
            plain, include_input = replace(plain, values=None, names=None, strength=None), False
        elif panel.strength is not None:  # a map of classes, whose mean would be no class
            plain = replace(plain, strength=cut.picture(panel.strength))
        elif panel.values is not None:
            plain = replace(plain, values=cut.map(panel.values))
    if include_input is False:
        why = plain.why_empty or ("Withheld" if plain.values is None else "")
        plain = replace(plain, image=np.zeros(panel.image.shape[:2], np.float32), why_empty=why)
    return plain


def _remarks(blocks: FigureContent, include_input: bool | None) -> list[str]:
    said = {
        WITHHELD if cut.burned_in and not include_input else "" if cut.anatomy.all() else CUT
        for cut in _cuts(blocks)
    }
    return sorted(said - {""})


def _cuts(blocks: FigureContent) -> Iterator[AnatomyMask]:
    rows = (block for block in blocks if isinstance(block, Row))
    return (panel.cut for row in rows for panel in row.panels if isinstance(panel, ScanPanel))
