"""Where the Robustness page's report comes from: a run on a subset, a file, or the app itself."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts import jobs, links
from pages.parts.feedback import input_errors_shown, show_error
from pages.parts.model_picker import pick_model
from pages.parts.uploads import drop_zone
from uncertainty_core.backend.access import ACCESS
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.backend.uploads import Upload
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.attacks import ATTACKS, is_installed
from uncertainty_core.evaluation.images import evaluate
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan
from uncertainty_core.evaluation.report import Report, read_report
from uncertainty_core.evaluation.rivals.panel import TITLES
from uncertainty_core.figures.evaluations import evaluation_exhibit
from uncertainty_core.inputs.source import reading
from uncertainty_core.locations import app_root

NONE_YET = """
There is no saved evaluation of this model. Make one, and open its file on the left:

`doubtmap evaluate ood --model NAME --id ITS_DATA --ood OTHER_DATA --out FOLDER`
"""


@dataclass(frozen=True)
class Origin:
    words: str
    is_public: bool = False


def pick_report() -> tuple[Report, Origin]:
    """The visitor's last one under this model, or else the one that comes with it."""
    model, slot = pick_model(), st.empty()
    reports = st.session_state.setdefault("reports", {})
    with st.sidebar:
        wanted = _run_form(model)
        about = "The evaluation.json that doubtmap evaluate ood wrote."
        drop_zone("Open a saved run", about, lambda files: _open(files[-1], model.digest))
    if error := st.session_state.pop("report_error", None):
        show_error(error)
    if wanted:
        with input_errors_shown():
            reports[model.digest] = _run(model, *wanted, slot), Origin("Run just now, on a subset")
    if model.digest in reports:
        return reports[model.digest]
    saved = _bundled(model.name)
    if saved is None or saved.model_digest != model.digest:
        st.header("Can this model's uncertainty be trusted?", anchor=False)
        st.markdown(NONE_YET)
        links.stop()
    return saved, Origin("The run that comes with Doubtmap", is_public=True)


def _run_form(model: Model) -> tuple[str, list[str], Plan] | None:
    names = CATALOGUE.datasets()
    if ACCESS.classroom or len(names) < 2:
        off = "In classroom mode, evaluations cannot be run."
        st.caption(
            off
            if ACCESS.classroom
            else "To run one here, start Doubtmap with `--data` for at least two sets."
        )
        return None
    usual = CATALOGUE.dataset_for(model) or names[0]
    with st.form(f"evaluate-{model.name}", border=False):
        own = st.selectbox("Its own kind of data", names, names.index(usual))
        foreign = st.multiselect("Foreign data", names, [x for x in names if x != usual][:1])
        images = st.select_slider("Images of each", [50, 100, 200, 500, 1000], 200)
        with st.expander("Rivals and attacks"):
            rivals = st.multiselect("Methods", list(TITLES), USUAL_RIVALS, TITLES.__getitem__)
            known: list[AttackName] = [name for name in ATTACKS if is_installed(name)]
            attacks = st.multiselect("Attacks", known, format_func=lambda x: ATTACKS[x].title)
            corruptions = st.checkbox("Corruptions")
        if not st.form_submit_button("Run", type="primary"):
            return None
    st.session_state.pop("cancelled", None)
    plan = Plan(
        rivals=tuple(rivals) or USUAL_RIVALS,
        attacks=tuple((x, None) for x in attacks),
        corruptions=corruptions,
        images=images,
        attacked=images // 5,
    )
    return own, foreign, plan


def _run(model: Model, own: str, foreign: list[str], plan: Plan, slot: DeltaGenerator) -> Report:
    """Finished batches stay in the backend's cache, so a run that was cancelled resumes."""
    data, *others = map(CATALOGUE.dataset, [own, *foreign])
    ways: dict[str, Any] = {"run": BACKEND.run, "memo": BACKEND.results.get}
    return jobs.run(
        lambda tick: evaluate(model, data, others, plan, progress=tick, **ways), plan, slot
    )


def _open(upload: Upload, key: str) -> None:
    try:
        report = read_report(upload.name, upload.content)
        with reading(upload.name):  # its parts may each be sound, and still not belong together
            evaluation_exhibit(report)
        st.session_state.reports[key] = report, Origin(f"From {upload.name}")
    except InputError as error:
        st.session_state.report_error = str(error)


@cache
def _bundled(model: str) -> Report | None:
    path = app_root() / "assets" / "evaluations" / f"{model}.json"
    return read_report(path.name, path.read_bytes()) if path.is_file() else None
