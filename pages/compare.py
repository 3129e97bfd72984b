"""One image under FullGrad, Integrated Gradients and SHAP."""

import streamlit as st

from pages.parts import jobs
from pages.parts.bench import Bench
from pages.parts.feedback import input_errors_shown
from pages.parts.viewer import residual_note, show_maps
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.attribution import METHODS, MethodName
from uncertainty_core.figures.words import verdict
from uncertainty_core.views.maps import CompareView, ExplainView

COMPARED: dict[MethodName, str] = {
    "fullgrad": "What every layer contributes, for or against.",
    "ig": "What each pixel adds on the way from an empty image to this one.",
    "shap": "What each pixel adds, compared with typical images.",
}

bench = Bench(original=True)
bench.tools.markdown("The opinion is the same in every row; only its place differs.")
rows = {}
with st.container(gap="xsmall"):
    for method, description in COMPARED.items():
        with st.container(horizontal=True, vertical_alignment="center", key=f"method-{method}"):
            maps, about = st.container(), st.container(gap="xxsmall")
        about.subheader(METHODS[method].title, anchor=False)
        rows[method] = maps.empty(), about.caption(description), about.empty()

done: list[Options] = []  # a row at a time, so that the quick methods need not wait for the slow
for method, (slot, note, status) in rows.items():
    with slot.container(), input_errors_shown():
        view = ExplainView(options=Options(method=method), shown=bench.shown, conflict=False)
        result = jobs.show(view, bench.model, [bench.input], status).result
        if not done:
            bench.say(verdict(result))
        bars = method == list(COMPARED)[-1] or bench.style.stretch
        original = bench.shown.ground(bench.input)
        show_maps(result, bench.style, f"maps-{method}", not done, bars, original)
        note.caption(f"{COMPARED[method]} {residual_note(result)}")
        done.append(view.options)
if done:
    bench.offer(bench.show(CompareView(options=tuple(done), shown=bench.shown)))
