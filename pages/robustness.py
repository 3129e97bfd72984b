"""Can this model's uncertainty be trusted? An evaluation, run here or opened from its file."""

import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.glossary import help_for
from pages.parts.pickers.evaluation import BUNDLED, pick_report
from pages.parts.results.charts import show_charts, show_table
from pages.parts.state import links
from uncertainty_core.evaluation.summary import is_ablation
from uncertainty_core.figures.content import evaluations as figures
from uncertainty_core.text import escape, for_visitors

report, origin = pick_report()
own, methods = figures.own_set(report), [x for x in report.methods if not is_ablation(x)]
headline = st.container(gap="xsmall")
with st.container(horizontal=True, vertical_alignment="bottom"):
    against = links.choice(st.selectbox, "Against", figures.comparable_sets(report), "against")
    usual = figures.leading_method(report)
    method = links.choice(st.selectbox, "Histogram of", methods, "rival", usual, width=170)
    offered = dict.fromkeys(x.score for x in report.cells if x.score and x.score != "ood_score")
    scores = {"own": "Each method's own"} | {name: name.capitalize() for name in offered}
    score = links.choice(st.selectbox, "Score in the table", scores, "score", width=210)
    export_control(figures.evaluation_figure(report, against))
if origin != BUNDLED:  # the names of somebody's sets are theirs
    links.omit("against")
headline.header(escape(figures.evaluation_story(report, against)), anchor=False)
counts = f"n = {report.sets[own].count:,} and {report.sets[against].count:,}"
headline.caption(
    escape(" · ".join([report.model, origin, counts, *map(for_visitors, report.notes)]))
)
if report.notice and origin != BUNDLED:
    headline.badge(escape(report.notice), icon=":material/warning:", color="orange")

show_charts(figures.detection_charts(report, against, method), "detection", 300)
st.subheader("Telling them apart", anchor=False, help=help_for("AUROC", "FPR95", "Coverage"))
table = figures.figures_for(report, against, None if score == "own" else score)
varied = table["method"].map(is_ablation)
show_table(table[~varied], "{:.4f}")
st.caption("Thresholds were chosen on other images. The export has each figure's 95% interval.")
if varied.any() and score == "own":
    with st.expander("Ablations of the printed algorithm"):
        show_table(table[varied], "{:.4f}")

st.subheader(f"On {escape(own)} alone", anchor=False, help=help_for("Calibration error"))
show_charts(figures.answer_charts(report), "answers", 300)
table = figures.figures_for(report, own)
show_table(table[~table["method"].map(is_ablation)], "{:.4f}")
if len(corruptions := figures.corruption_table(report, method)):
    st.subheader(f"Corruptions: the AUROC under {escape(method)}", anchor=False)
    show_table(corruptions, "{:.4f}")
