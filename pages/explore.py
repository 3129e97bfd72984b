"""One image: the verdict, its maps, and its scores."""

import streamlit as st

from pages.parts.bench import Bench
from pages.parts.display import method_control
from pages.parts.glossary import meaning
from pages.parts.pins import Pin, pin_button
from pages.parts.score_card import show_scores
from pages.parts.viewer import residual_note, show_class_maps, show_maps
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.figures.words import method_of, verdict
from uncertainty_core.views.maps import ExplainView

LIMITS = """
The model holds **one opinion about the whole image**, and the first three maps spread it over the
pixels by how much each pixel matters to each class. So when only one class is believed, the vacuity
map is the belief map upside down, and empty background always looks vacuous. The dissonance map is
empty unless at least two classes are believed.
"""

bench = Bench(original=True)
with bench.tools:
    method = method_control()
    pin_button(Pin(bench.choice, bench.model.name, method, bench.input))
exhibit = bench.show(ExplainView(options=Options(method=method), shown=bench.shown))
result = exhibit.result
bench.say(verdict(result))
if result.latent.unfamiliar and bench.choice.source == "upload":
    bench.advise("If it shows another kind of thing, choose a model for that in the sidebar.")
bench.offer(exhibit)

with st.container(horizontal=True, gap="medium", key="result"):
    with st.container(key="maps-column"):
        show_maps(result, bench.style, "maps", original=bench.shown.ground(bench.input))
        st.subheader("Evidence for each class", anchor=False, help=meaning("Evidence"))
        show_class_maps(result, bench.style)
        with st.expander("What these maps can and cannot say"):
            st.markdown(LIMITS)
            st.markdown(meaning("Belief", "Vacuity", "Dissonance", "Conflict map"))
            st.caption("Drag across a map to zoom them all; double-click to go back.")
        st.caption(f"{method_of(result)}. {residual_note(result)}")
    with st.container(border=True, key="scores-column", gap="xsmall"):
        show_scores(result)
