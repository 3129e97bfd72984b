"""Test the maps by removing pixels in their order, against two controls."""

from typing import get_args

import streamlit as st

from pages.parts.controls.options import method_control
from pages.parts.glossary import help_for
from pages.parts.image_page import ImagePage
from pages.parts.results.charts import show_charts, show_table
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.deletion import DeletionRequest, Direction
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.figures.content import deletions
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.words import method_title, unfamiliar_note

page = ImagePage(maps=False)
with page.tools:
    method = method_control(page.model)
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    map_menu = st.container(width="content")
    every = links.toggle("Several methods", "all", help="Also tests FullGrad, IG and SHAP.")
names = dict.fromkeys([method, *(("fullgrad", "ig", "shap") if every else ())])
request = DeletionRequest(options=tuple(Options.of(method=name) for name in names))
deletion = page.compute(request).result
result = next(iter(deletion.results.values()))
title = method_title(result)
maps = {name: f"{name.capitalize()} map" for name, own in deletion.curves.items() if title in own}
with map_menu:
    name = links.choice(st.segmented_control, "Map", maps, "map", label_visibility="collapsed")
best = deletions.deletion_story(deletion, name) if every else ""
page.headline(
    deletions.deletion_story(deletion, name, title),
    best,
    *unfamiliar_note(result.latent.unfamiliar),
)
page.offer_export(page.compute(request.model_copy(update={"headline": name})))

charts = st.container(gap="xsmall")
with st.container(horizontal=True, gap="large", key="halves"):
    with st.container(gap="xsmall"):
        st.subheader("The image at one step", anchor=False, help=help_for("Deletion curve"))
        percent = links.slider("Pixels removed", 0, 100, 10, "removed", step=5, format="%d%%")
        fill = page.model.spec.preprocessing.fill
        panels = deletions.deletion_panels(deletion, title, name, fill, round(percent / 5))
        show_rows([Row(panels, 1 + len(get_args(Direction)))], page.style)
    with st.container(gap="xsmall"):
        st.subheader(
            f"Areas for the {name} map", anchor=False, help=help_for("AOPC", "AUPC", "Control")
        )
        show_table(deletion.table().query("map == @name").drop(columns="map"), "{:+.2f}")
        if name == "vacuity":
            st.caption("Vacuous pixels should matter least, so here a lower ΔAOPC is better.")
        else:
            st.caption("A higher ΔAOPC is better.")
with charts:
    show_charts(deletions.deletion_charts(deletion, title, cursor=percent), "deletion", 300)
    if "dissonance" not in maps:
        st.caption("There is no dissonance curve, because this image's dissonance map is empty.")
