"""One image: the verdict, its maps, and its scores."""

from functools import partial

import streamlit as st

from pages.parts.controls.options import class_controls, method_control, more_maps, question_of
from pages.parts.controls.pins import pin_button
from pages.parts.feedback import was_cancelled, was_computed
from pages.parts.glossary import help_for
from pages.parts.image_page import ImagePage
from pages.parts.results import score_card
from pages.parts.results.charts import residual_note, show_class_maps, show_warnings
from pages.parts.results.large_view import COARSE, large_view, show_newest_map
from pages.parts.state import links
from pages.parts.state.visit import Pin
from uncertainty_core.analysis.explanation import ExplainRequest, Options, usual_maps
from uncertainty_core.figures.content.map_panels import about_class_panels
from uncertainty_core.figures.content.words import method_title, verdict

page = ImagePage(original="Export the maps over the original")
model = page.model
with page.tools:
    method = method_control(model)
st.markdown(question_of(model, method), help=help_for("Local opinions", "Attribution method"))
usual = usual_maps(method)
if method == "local" and "regions" in model.spec.gives:
    usual += ("doubt",)

with st.container(horizontal=True, gap="medium", key="result"):
    with st.container(key="maps-column", gap="xsmall"):
        picture = st.container(gap="xsmall")
        maps = more_maps(model, [method], usual, on_change=show_newest_map)
        below = st.container(gap="xsmall")
    with st.container(border=True, key="scores-column", gap="xsmall"):
        scores = st.container(gap="xsmall")
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            classes = class_controls(model, partial(score_card.show_chosen_classes, model))
        familiarity = st.container(gap="xsmall")

options = Options.of(method=method, maps=maps, **classes)
with page.actions:
    pin_button(Pin(page.choice, model.name, options, page.input))
whole = ExplainRequest(options=options)
is_slow = options.rough() != options and max(page.input.image.size) > COARSE
is_rough = is_slow and not was_computed(whole, [model], [page.input])
shown = (options.rough() if is_rough else options).model_copy(update=page.weighing)
figure = page.compute(ExplainRequest(options=shown, over_original=page.display.over_original))
result = figure.result
is_given_up = is_rough and was_cancelled(whole, [model], [page.input])
rough = "A rough map." if is_given_up else "A first, rough map; a finer one follows."
page.headline(verdict(result), rough * is_rough)
if is_rough and not is_given_up:
    page.actions.button("Export", icon=":material/download:", disabled=True, help=rough)
else:
    page.offer_export(figure)

with picture:
    show_warnings(result)
    large_view(result, page.style, page.photo, partial(score_card.map_class, model))
with scores:
    score_card.show_scores(result)
    listed = "Each region's belief" if result.ingredients.is_segmented else "Beliefs before CLEAR"
    st.caption(f"{listed}. Click one to map it, and a second to compare.")
    score_card.belief_chart(model, result)
with familiarity:
    score_card.show_familiarity(result)
with below:
    st.subheader(about_class_panels(result), anchor=False, help=help_for("Evidence"))
    show_class_maps(result, page.style)
    st.caption(f"{method_title(result)}. {residual_note(result)}")
if is_rough:
    links.publish()
    page.compute(whole)
    st.rerun()
