"""The region map: each superpixel coloured by what it does alone, and by what its loss does."""

import numpy as np

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.regions import Regions, RegionTest
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.blocks import FigureContent, ResultFigure, Row, Text
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import BELIEF, DISSONANCE, VACUITY, Panel
from uncertainty_core.figures.content.redaction import with_cut
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import to_grey

DRAWN_SIDE = 196
LEAST_RANGE = 0.1
REGION_NOTE = "Each scale ends at its own map's peak. Left-out pixels get the model's fill colour."


def region_figure(model: Model, regions: Regions) -> ResultFigure[Regions]:
    notice, story = model.spec.about.notice, region_story(regions)
    mark, cut = unfamiliar_note(regions.unfamiliar), AnatomyMask.of(regions.image)
    blocks: FigureContent = [
        *titled(story, model.name, notice, f"{regions.count} regions", *mark),
        Row(with_cut(region_panels(regions, "alone"), cut), 3, label="Kept alone"),
        Row(with_cut(region_panels(regions, "removed"), cut), 3, label="Removed"),
        Text(REGION_NOTE, "note"),
    ]
    caption = (
        f"Opinions of the model {model.name} on {regions.count} superpixels, each kept alone (top) "
        "and each removed (bottom, as the change from the whole image). "
    ) + " ".join([story, *mark, REGION_NOTE, notice])
    arrays = {f"evidence_{k}": np.stack([x.evidence for x in v]) for k, v in regions.trials.items()}
    numbers: Arrays = {"labels": regions.labels, **arrays}
    tables, cuts = {"regions": regions.table()}, {"labels": cut} if cut else {}
    return ResultFigure("regions", regions, blocks, caption.strip(), tables, numbers, cuts=cuts)


def belief_lost(regions: Regions) -> np.ndarray:
    answer = regions.whole.belief.argmax()
    return np.array(
        [regions.whole.belief[answer] - x.belief[answer] for x in regions.trials["removed"]]
    )


def region_story(regions: Regions) -> str:
    lost, label = belief_lost(regions).max(), regions.classes[int(regions.whole.belief.argmax())]
    if lost < 0.05:
        return f"No single region is needed for the belief in “{label}”."
    return f"Removing one region takes up to {lost:.2f} off the belief in “{label}”."


def region_panels(regions: Regions, trial: RegionTest, selected: int | None = None) -> list[Panel]:
    """Enlarged, so that there is room for the regions' outlines."""
    zoom = -(-DRAWN_SIDE // max(regions.image.size))
    labels = regions.labels.repeat(zoom, 0).repeat(zoom, 1)
    grey = to_grey(regions.image.pixels).repeat(zoom, 0).repeat(zoom, 1)
    outlines, chosen = _edges(labels), _edges(labels == selected)
    chosen |= np.roll(chosen, 1, 0) | np.roll(chosen, 1, 1)
    image = np.where(chosen, 1, np.where(outlines, 0.35, grey)).astype(np.float32)
    table, whole = regions.table().query("trial == @trial"), regions.whole
    values = {
        BELIEF: ("in the whole image's class", table["belief"]),
        VACUITY: (VACUITY.meaning, table["vacuity"]),
        DISSONANCE: (DISSONANCE.meaning, table["dissonance"]),
    }
    if trial == "removed":
        values = {
            BELIEF: ("lost without it", belief_lost(regions)),
            VACUITY: ("gained without it", table["vacuity"] - whole.vacuity),
            DISSONANCE: ("gained without it", table["dissonance"] - whole.dissonance),
        }
    panels = []
    for quantity, (about, each) in values.items():
        numbers = np.asarray(each, np.float32).clip(0)
        scale = 0, max(float(numbers.max()), LEAST_RANGE)
        drawn = np.where(outlines | chosen, np.float32(np.nan), numbers[labels])
        panels.append(Panel(quantity.name, about, image, drawn, quantity, scale=scale))
    return panels


def _edges(labels: np.ndarray) -> np.ndarray:
    padded = np.pad(labels, ((0, 1), (0, 1)), mode="edge")
    return (labels != padded[1:, :-1]) | (labels != padded[:-1, 1:])
