"""A scanned data set: its plot, and the images worth a look."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import show_notes
from pages.parts.pickers.gallery import Tile, gallery, thumbnail
from pages.parts.pickers.ownership import show_ownership
from pages.parts.results.charts import PLOT_CONFIG
from pages.parts.state.choice import Choice, choose
from uncertainty_core.front.datasets import ScoredDataset, doubt_scatter, scan_figure
from uncertainty_core.front.images import Item
from uncertainty_core.front.models import Model

PER_LIST = 6


def show_scan(
    model: Model, scan: ScoredDataset, name: str, choice_of: Callable[[Item], Choice]
) -> None:
    """A click on a point or a thumbnail opens that image in Explore."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"{scan.summary()} Click a point or an image to open it in Explore.", width="stretch"
        )
        export_control(scan_figure(model, scan))
    if scan.ownership.has_labels:
        with st.container(horizontal=True, vertical_alignment="center", key="ownership"):
            show_ownership(model, name, scan.ownership.is_own, scan.ownership.reason, "scan")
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
            clicked = gallery(_lists(scan), key="worth-a-look", columns=PER_LIST)
    row = clicked or (points[0]["customdata"][0] if points else None)
    if row is not None:
        choose(choice_of(scan.data.items[int(row)]))
        st.switch_page("pages/explore.py")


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
