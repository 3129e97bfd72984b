"""A data set's images as points that can be clicked."""

import pandas as pd
import plotly.graph_objects as go

from uncertainty_core.figures.content import palette
from uncertainty_core.figures.content.scatter import points_by_kind
from uncertainty_core.figures.drawing.plotly_maps import plain

CROWDED = 2000
MOST_POINTS, SPOTS = 20_000, 400  # past so many images, those on one spot of an axis share a point


def doubt_scatter(table: pd.DataFrame) -> go.Figure:
    """A point per row of a scan, with the row's number first in its custom data."""
    kinds, is_merged = points_by_kind(table), len(table) > MOST_POINTS
    if is_merged:
        kinds = [(name, _one_per_spot(rows), mark, colour) for name, rows, mark, colour in kinds]
    size = 9 if len(table) < CROWDED else 6
    figure = go.Figure(
        [
            go.Scatter(
                x=rows["vacuity"],
                y=rows["dissonance"],
                customdata=[[index] for index in rows.index],
                text=[
                    f"{plain(image)}<br>taken for <b>{plain(label)}</b>"
                    for image, label in zip(rows["image"], rows["label"], strict=True)
                ],
                name=name,
                mode="markers",
                marker={"symbol": symbol, "color": colour, "size": size, "opacity": 0.75},
                hovertemplate="%{text}<br>vacuity %{x:.2f}, dissonance %{y:.2f}<extra></extra>",
            )
            for name, rows, symbol, colour in kinds
        ]
    )
    if is_merged:
        note = "Images of one kind on the same spot share a point."
        figure.add_annotation(x=1, y=0.9, text=note, xanchor="right", showarrow=False)
    axis = {"range": [-0.03, 1.03], "showgrid": True, "zeroline": False}
    return figure.update_layout(
        xaxis=axis | {"title": f"{palette.VACUITY.name}: {palette.VACUITY.meaning}"},
        yaxis=axis | {"title": f"{palette.DISSONANCE.name}: {palette.DISSONANCE.meaning}"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font": {"size": 14}},
        showlegend=True,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
    )


def _one_per_spot(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~(SPOTS * rows[["vacuity", "dissonance"]]).round().duplicated()]
