"""A data set's images on the plane of vacuity and dissonance."""

import pandas as pd

from uncertainty_core.analysis.scan import ScoredDataset
from uncertainty_core.analysis.score import flagged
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


def scan_figure(model: Model, scan: ScoredDataset) -> ResultFigure[ScoredDataset]:
    series = [
        Series(name, rows["vacuity"], rows["dissonance"], colour, None, marker, opacity=0.75)
        for name, rows, marker, colour in points_by_kind(scan.table)
    ]
    chart = Chart(scan.data.name, VACUITY.name, DISSONANCE.name, series, (-0.03, 1.03), keyed=True)
    notice = model.spec.about.notice
    reason = scan.ownership.reason if scan.ownership.has_labels else ""
    about = f"Vacuity and dissonance under the model {model.name}."
    caption = " ".join(filter(None, [about, scan.summary(), reason, notice]))
    blocks: FigureContent = [*titled(scan.summary(), model.name, notice, reason), Charts([chart])]
    return ResultFigure("scan", scan, blocks, caption, {"scores": scan.table})


def points_by_kind(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame, Marker, str]]:
    """Each kind's name, rows, marker and colour. The rarest is last, so that it is drawn on top."""
    wrong, unfamiliar = ~table["correct"].fillna(True).astype(bool), flagged(table)
    plain = "familiar" if table["p_value"].notna().all() else "familiarity not judged"
    kinds: list[tuple[str, pd.DataFrame, Marker, str]] = [
        (plain, table[~wrong & ~unfamiliar], "circle", NEUTRAL),
        ("unfamiliar", table[~wrong & unfamiliar], "diamond", UNFAMILIAR),
        ("mistake", table[wrong], "x", ACCENT),
    ]
    return sorted((kind for kind in kinds if len(kind[1])), key=lambda kind: -len(kind[1]))
