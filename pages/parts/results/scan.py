"""A scanned data set: its plot, and the images worth a look."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import show_notes
from pages.parts.pickers.dataset import show_in_distribution
from pages.parts.pickers.gallery import Tile, show_tiles, thumbnail
from pages.parts.results.audit import show_audit
from pages.parts.results.charts import PLOT_CONFIG
from pages.parts.state.visit import Choice, choose
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.panels import DISSONANCE, VACUITY
from uncertainty_core.figures.drawing.plotly_figures import plain
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.tasks.classification.scan import ScoredDataset, points_by_kind, scan_figure

CROWDED = 2000
MOST_POINTS, SPOTS = 20_000, 400  # past so many images, those on one spot of an axis share a point
PER_LIST = 6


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
        xaxis=axis | {"title": f"{VACUITY.name}: {VACUITY.meaning}"},
        yaxis=axis | {"title": f"{DISSONANCE.name}: {DISSONANCE.meaning}"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font": {"size": 14}},
        showlegend=True,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
    )


def _one_per_spot(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~(SPOTS * rows[["vacuity", "dissonance"]]).round().duplicated()]


def show_scan(
    model: Model, scan: ScoredDataset, name: str, fit: Fit, choice_of: Callable[[Item], Choice]
) -> None:
    """A click on a point or a thumbnail opens that image in Explore."""

    def open_in_explore(row: str | int) -> None:
        choose(choice_of(scan.data.items[int(row)]))
        st.switch_page("pages/explore.py")

    found = scan.in_distribution
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"{scan.summary()} Click a point or an image to open it in Explore.", width="stretch"
        )
        export = st.container(width="content")
    if found.has_labels:
        with st.container(horizontal=True, vertical_alignment="center"):
            show_in_distribution(model, name, found.is_own, found.reason, "scan")
    finish: Callable[[], None] = partial(export_control, scan_figure(model, scan))
    if "label" in model.spec.gives:
        finish = show_audit(model, scan, fit, open_in_explore)
    st.subheader("Every image", anchor=False)
    with st.container(horizontal=True, gap="large", key="scan"):
        with st.container(key="scan-plot"):
            points = st.plotly_chart(
                doubt_scatter(scan.table),
                height=520,
                config=PLOT_CONFIG,
                on_select="rerun",
                selection_mode="points",
                alt="Each image's vacuity against its dissonance",
            ).selection.points
            show_notes([*scan.data.notes, *scan.notes])
        with st.container(key="scan-lists"):
            show_tiles(_lists(scan), "worth-a-look", PER_LIST, open_in_explore)
    if points:
        open_in_explore(points[0]["customdata"][0])
    with export:
        finish()


def _lists(scan: ScoredDataset) -> dict[str, list[Tile]]:
    def tiles(rows: pd.DataFrame, caption: str) -> list[Tile]:
        return [
            Tile(
                str(index),
                f"{row['image']}: taken for {row['label']}"
                + (", unfamiliar" if scan.is_judged and row["unfamiliar"] else ""),
                thumbnail(scan.data.items[index].read()),
                caption.format_map(row),
            )
            for index, row in rows.iterrows()
        ]

    strangest = scan.top("ood_score", PER_LIST if scan.is_judged else 0)
    lists = {
        "Most vacuous": tiles(scan.top("vacuity", PER_LIST), "{vacuity:.2f}"),
        "Most dissonant": tiles(scan.top("dissonance", PER_LIST), "{dissonance:.2f}"),
        "Least familiar": tiles(strangest, "score {ood_score:.1f}"),
        "Confident mistakes": tiles(scan.confident_mistakes(PER_LIST), "{label}\nnot {true_label}"),
        "Foreign, yet believed": tiles(
            scan.confident_on_foreign(PER_LIST), "{label}\n{belief:.2f}"
        ),
    }
    return {title: found for title, found in lists.items() if found}
