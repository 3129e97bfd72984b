"""An opinion for each region of the image: kept alone, and removed."""

from typing import get_args

import streamlit as st

from pages.parts.glossary import meaning
from pages.parts.image_page import ImagePage
from pages.parts.results.charts import show_clickable
from pages.parts.results.score_card import show_opinions
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.regions import RegionRequest, RegionTest
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.content.regions import (
    REGION_NOTE,
    belief_lost,
    region_panels,
    region_story,
)
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.text import escape

TITLES: dict[RegionTest, str] = {"alone": "Kept alone", "removed": "Removed"}

page = ImagePage(maps=False)
page.tools.markdown("Here each region has an opinion of its own. Click one to read it.")
figure = page.show(RegionRequest())
regions = figure.result
page.say(region_story(regions), f"{regions.count} regions", *unfamiliar_note(regions.unfamiliar))
page.offer(figure)
key = f"region-{regions.image.digest[:16]}"


def select(down: float, across: float) -> None:
    height, width = regions.labels.shape
    st.session_state[key] = int(regions.labels[int(down * height), int(across * width)])


with st.container(horizontal=True, gap="medium", key="result"):
    maps = st.container(key="maps-column", gap="xsmall")
    card = st.container(border=True, key="scores-column", gap="xsmall")
with card:
    usual, about = int(belief_lost(regions).argmax()), meaning("Region")
    region = links.slider("Region", 0, regions.count - 1, usual, "region", key, help=about)
    found = {title: regions.trials[trial][region] for trial, title in TITLES.items()}
    pictures = [
        Panel(
            title,
            f"“{regions.classes[found[title].belief.argmax()]}”: {found[title].belief.max():.2f}",
            regions.picture(trial, region),
        )
        for trial, title in TITLES.items()
    ]
    show_rows([Row(pictures, 2)], page.style)
    columns = {"Whole": regions.whole, "Alone": found["Kept alone"], "Gone": found["Removed"]}
    answer = int(regions.whole.belief.argmax())
    show_opinions(columns, answer)
    st.caption(escape(f"Each belief in this table is in “{regions.classes[answer]}”."))
with maps:
    for trial in get_args(RegionTest):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.container(width=80).markdown(f"**{TITLES[trial]}**")
            with st.container(width="stretch"):
                show_clickable(
                    region_panels(regions, trial, region), page.style, f"trial-{trial}", select
                )
    st.caption(REGION_NOTE)
