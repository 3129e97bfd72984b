"""A data set's images as points that can be clicked."""

import pandas as pd
import plotly.graph_objects as go

from uncertainty_core.figures.content import palette
from uncertainty_core.figures.content.scatter import points_by_kind
from uncertainty_core.figures.drawing.plotly_maps import plain


def doubt_scatter(table: pd.DataFrame) -> go.Figure:
    """A point per row of a scan, with the row's number first in its custom data."""
    shown, kinds = points_by_kind(table)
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
        xaxis=axis | {"title": f"{palette.VACUITY.name}: {palette.VACUITY.meaning}"},
        yaxis=axis | {"title": f"{palette.DISSONANCE.name}: {palette.DISSONANCE.meaning}"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font": {"size": 14}},
        showlegend=True,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
    )
