"""An opinion for each region of the image: kept alone, and removed."""

import streamlit as st

from pages.parts.glossary import help_for
from pages.parts.image_page import ImagePage
from pages.parts.results.charts import show_clickable
from pages.parts.results.score_card import show_opinions
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.regions import RegionRequest, RegionTest
from uncertainty_core.figures.content import regions as figures
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.text import escape

TITLES: dict[RegionTest, str] = {"alone": "Kept alone", "removed": "Removed"}

page = ImagePage(maps=False)
page.tools.markdown("Here each region has an opinion of its own. Click one to read it.")
figure = page.compute(RegionRequest())
regions = figure.result
page.headline(
    figures.region_story(regions), f"{regions.count} regions", *unfamiliar_note(regions.unfamiliar)
)
page.offer_export(figure)
key = f"region-{regions.image.digest[:16]}"


def select(down: float, across: float) -> None:
    height, width = regions.labels.shape
    st.session_state[key] = int(regions.labels[int(down * height), int(across * width)])


with st.container(horizontal=True, gap="medium", key="result"):
    maps = st.container(key="maps-column", gap="xsmall")
    card = st.container(border=True, key="scores-column", gap="xsmall")
with card:
    usual, about = int(figures.belief_lost(regions).argmax()), help_for("Region")
    region = links.slider("Region", 0, regions.count - 1, usual, "region", key, help=about)
    found = {trial: regions.trials[trial][region] for trial in TITLES}
    pictures = []
    for trial, opinion in found.items():
        believed = f"“{regions.classes[opinion.belief.argmax()]}”: {opinion.belief.max():.2f}"
        pictures.append(Panel(TITLES[trial], believed, regions.picture(trial, region)))
    show_rows([Row(pictures, 2)], page.style)
    columns = {"Whole": regions.whole, "Alone": found["alone"], "Gone": found["removed"]}
    answer = int(regions.whole.belief.argmax())
    show_opinions(columns, answer)
    st.caption(escape(f"Each belief in this table is in “{regions.classes[answer]}”."))
with maps:
    for trial, title in TITLES.items():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.container(width=80).markdown(f"**{title}**")
            with st.container(width="stretch"):
                panels = figures.region_panels(regions, trial, region)
                show_clickable(panels, page.style, f"trial-{trial}", select)
    st.caption(figures.REGION_NOTE)
