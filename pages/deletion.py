"""Test the maps by removing pixels in their order, against two controls."""

from typing import get_args

import streamlit as st

from pages.parts import links
from pages.parts.bench import Bench
from pages.parts.glossary import meaning
from pages.parts.request import method_control
from pages.parts.strips import show_rows
from pages.parts.viewer import show_charts, show_table
from uncertainty_core.analysis.deletion import Direction
from uncertainty_core.analysis.options import Options
from uncertainty_core.figures.deletions import deletion_charts, deletion_panels, deletion_story
from uncertainty_core.figures.plate import Row
from uncertainty_core.figures.words import method_of
from uncertainty_core.views.laboratory import DeletionView

bench = Bench(maps=False)
with bench.tools:
    method = method_control(bench.model)
    every = links.toggle("Table of all three", "all", help="Also tests FullGrad, IG and SHAP.")
names = dict.fromkeys([method, *(("fullgrad", "ig", "shap") if every else ())])
exhibit = bench.show(DeletionView(options=tuple(Options.of(method=name) for name in names)))
deletion = exhibit.result
title = method_of(next(iter(deletion.results.values())))
bench.say(deletion_story(deletion, title), "The figures are ΔAOPC.")
bench.offer(exhibit)

charts = st.container(gap="xsmall")
with st.container(horizontal=True, gap="large", key="halves"):
    with st.container(gap="xsmall"):
        st.subheader("The image at one step", anchor=False, help=meaning("Deletion curve"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            maps = {
                name: name.capitalize() for name, own in deletion.curves.items() if title in own
            }
            name = links.choice(st.selectbox, "Map", maps, "map", width=140)
            percent = links.slider("Pixels removed", 0, 100, 10, "removed", step=5, format="%d%%")
        fill = bench.model.spec.preprocessing.fill
        panels = deletion_panels(deletion, title, name, fill, round(percent / 5))
        show_rows([Row(panels, 1 + len(get_args(Direction)))], bench.style)
    with st.container(gap="xsmall"):
        st.subheader(
            f"Areas for the {name} map", anchor=False, help=meaning("AOPC", "AUPC", "Control")
        )
        show_table(deletion.table().query("map == @name").drop(columns="map"), "{:+.2f}")
with charts:
    show_charts(deletion_charts(deletion, title, cursor=percent), "deletion", 300)
    if "dissonance" not in maps:
        st.caption("There is no dissonance curve, because this image's dissonance map is empty.")
