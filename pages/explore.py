"""One image: the verdict, its maps, and its scores."""

from functools import partial

import streamlit as st

from pages.parts.controls.options import class_controls, method_control, more_maps, question_of
from pages.parts.glossary import meaning
from pages.parts.image_page import Bench
from pages.parts.results.belief_chart import belief_chart, show_chosen_classes
from pages.parts.results.charts import residual_note, show_class_maps, show_warnings
from pages.parts.results.large_view import COARSE, large_view, show_newest_map
from pages.parts.results.score_card import show_familiarity, show_scores
from pages.parts.state import links
from pages.parts.state.pins import Pin, pin_button
from uncertainty_core.analysis.options import Options, usual_maps
from uncertainty_core.figures.content.map_panels import about_class_panels
from uncertainty_core.figures.content.words import method_of, verdict
from uncertainty_core.requests.maps import ExplainView

bench = Bench(original="Export the maps over the original")
model = bench.model
with bench.tools:
    method = method_control(model)
st.markdown(question_of(method), help=meaning("Local opinions", "Attribution method"))

with st.container(horizontal=True, gap="medium", key="result"):
    with st.container(key="maps-column", gap="xsmall"):
        picture = st.container(gap="xsmall")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            maps = more_maps(model, [method], usual_maps(method), on_change=show_newest_map)
            pin = st.container(horizontal=True, horizontal_alignment="right")
        below = st.container(gap="xsmall")
    with st.container(border=True, key="scores-column", gap="xsmall"):
        scores = st.container(gap="xsmall")
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            classes = class_controls(model, partial(show_chosen_classes, model))
        familiarity = st.container(gap="xsmall")

options = Options.of(method=method, maps=maps, **classes)
whole = ExplainView(options=options)
is_slow = options.rough() != options and max(bench.input.image.size) > COARSE
is_rough = is_slow and not bench.is_done(whole)
exhibit = bench.show(
    ExplainView(options=options.rough() if is_rough else options, shown=bench.shown)
)
result = exhibit.result
bench.say(verdict(result), "A first, rough map; a finer one follows." if is_rough else "")
if not is_rough:
    bench.offer(exhibit)

with picture:
    show_warnings(result)
    large_view(result, bench.style, bench.photo)
with scores:
    show_scores(result)
    st.caption("Beliefs before CLEAR. Click one to map it, and a second to compare.")
    belief_chart(model, result)
with familiarity:
    show_familiarity(result)
with pin:
    pin_button(Pin(bench.choice, model.name, options, bench.input))
with below:
    st.subheader(about_class_panels(result), anchor=False, help=meaning("Evidence"))
    show_class_maps(result, bench.style)
    st.caption(f"{method_of(result)}. {residual_note(result)}")
if is_rough:
    links.publish()
    bench.show(whole)
    st.rerun()
