"""A data set's images on the plane of vacuity and dissonance."""

import pandas as pd
import plotly.graph_objects as go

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
from uncertainty_core.figures.drawing.plotly_maps import plain

MAX_POINTS = 3000


def scan_figure(model: Model, scan: ScoredDataset) -> ResultFigure[ScoredDataset]:
    shown, kinds = _points(scan.table)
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


def doubt_scatter(table: pd.DataFrame) -> go.Figure:
    """A point per row of a scan, with the row's number first in its custom data."""
    shown, kinds = _points(table)
    figure = go.Figure(
        [
            go.Scatter(
                x=shown["vacuity"][rows],
                y=shown["dissonance"][rows],
                customdata=[[index] for index in shown.index[rows]],
                text=[
                    f"{plain(image)}<br>taken for <b>{plain(label)}</b>"
                    for image, label in zip(shown["image"][rows], shown["label"][rows], strict=True)
                ],
                name=name,
                mode="markers",
                marker={"symbol": symbol, "color": colour, "size": 9, "opacity": 0.75},
                hovertemplate="%{text}<br>vacuity %{x:.2f}, dissonance %{y:.2f}<extra></extra>",
            )
            for name, (rows, symbol, colour) in kinds.items()
            if rows.any()
        ]
    )
    left_out = len(table) - len(shown)
    if left_out:
        note = f"The {left_out:,} surest images are not drawn."
        figure.add_annotation(x=1, y=0.9, text=note, xanchor="right", showarrow=False)
    axis = {"range": [-0.03, 1.03], "showgrid": True, "zeroline": False}
    return figure.update_layout(
        xaxis=axis | {"title": f"{VACUITY.name}: {VACUITY.meaning}"},
        yaxis=axis | {"title": f"{DISSONANCE.name}: {DISSONANCE.meaning}"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font": {"size": 14}},
        showlegend=True,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
    )


def _points(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, tuple[pd.Series, Marker, str]]]:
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
