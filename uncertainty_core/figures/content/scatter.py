"""A data set's images on the plane of vacuity and dissonance."""

import pandas as pd

from uncertainty_core.analysis.scan import ScoredDataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.blocks import Chart, Charts, FigureContent, Marker, Series
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.palette import (
    ACCENT,
    DISSONANCE,
    NEUTRAL,
    UNFAMILIAR,
    VACUITY,
)
from uncertainty_core.figures.content.result import ResultFigure

MAX_POINTS = 3000


def scan_figure(model: Model, scan: ScoredDataset) -> ResultFigure[ScoredDataset]:
    shown, kinds = points_by_kind(scan.table)
    series = [
        Series(
            name,
            shown["vacuity"][rows],
            shown["dissonance"][rows],
            colour,
            None,
            marker,
            opacity=0.75,
        )
        for name, (rows, marker, colour) in kinds.items()
        if rows.any()
    ]
    chart = Chart(scan.data.name, VACUITY.name, DISSONANCE.name, series, (-0.03, 1.03), keyed=True)
    notice = model.spec.about.notice
    reason = scan.ownership.reason if scan.ownership.has_labels else ""
    about = f"Vacuity and dissonance under the model {model.name}."
    caption = " ".join(filter(None, [about, scan.summary(), reason, notice]))
    blocks: FigureContent = [*titled(scan.summary(), model.name, notice, reason), Charts([chart])]
    return ResultFigure("scan", scan, blocks, caption, {"scores": scan.table})


def points_by_kind(
    table: pd.DataFrame,
) -> tuple[pd.DataFrame, dict[str, tuple[pd.Series, Marker, str]]]:
    """The rows to draw, and by kind their mask, marker and colour.

    Past ``MAX_POINTS``, the surest correct images are left out: they lie on top of one another.
    """
    wrong = ~table["correct"].fillna(True).astype(bool)
    interest = table["vacuity"] + table["dissonance"] + wrong + 0.5 * table["unfamiliar"]
    shown = table.loc[interest.nlargest(MAX_POINTS).index]
    wrong, unfamiliar = wrong[shown.index], shown["unfamiliar"]
    return shown, {
        "familiar": (~wrong & ~unfamiliar, "circle", NEUTRAL),
        "unfamiliar": (~wrong & unfamiliar, "diamond", UNFAMILIAR),
        "mistake": (wrong, "x", ACCENT),
    }
