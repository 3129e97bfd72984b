"""Where the Robustness page's report comes from: a run on a subset, a file, or the app itself."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.controls.export import download
from pages.parts.feedback import input_errors_shown, progress_bar, show_error, show_warning
from pages.parts.pickers.dataset import own_dataset
from pages.parts.pickers.model import pick_model
from pages.parts.pickers.uploads import drop_zone
from pages.parts.state import links
from pages.parts.state.visit import how_long_work_is_kept, work
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.attacks import ATTACKS, is_installed
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan
from uncertainty_core.evaluation.report import Report, read_report
from uncertainty_core.evaluation.rivals import TITLES, title_of
from uncertainty_core.figures.content.evaluations import evaluation_figure
from uncertainty_core.files import unused
from uncertainty_core.inputs.file import reading
from uncertainty_core.locations import app_root
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import Upload
from uncertainty_core.tasks.classification.evaluate import evaluate

BUNDLED = "The run that comes with Doubtmap"
NOT_HERE = ""  # owns the runs of models that are not on offer
MAX_REPORTS = 8
NONE_YET = """
There is no saved evaluation of this model. [Make one](manual?chapter=evaluation), and open its file
on the left.
"""


def pick_report() -> tuple[Report, str]:
    """One of the visitor's under this model, or the ``BUNDLED`` one, and its title."""
    model, slot = pick_model(), st.empty()
    with st.sidebar:
        menu = st.container(gap="xsmall")
        wanted = _run_form(model)
        about = "An evaluation.json, from this page or from doubtmap evaluate ood."
        drop_zone("Open a saved run", about, _open)
    for error in st.session_state.pop("report_errors", []):
        show_error(error)
    if wanted:
        with input_errors_shown():
            _evaluate(model, *wanted, slot)
    saved = _bundled(model.name)
    reports = {BUNDLED: saved} if saved and saved.model_digest == model.digest else {}
    reports |= work().reports.get(model.name, {}) | work().reports.get(NOT_HERE, {})
    if not reports:
        st.header("Can this model's uncertainty be trusted?", anchor=False)
        st.markdown(NONE_YET)
        links.stop()
    with menu:
        title = links.select(st.selectbox, "Run", list(reports), _menu_key(model.name))
        download("Save this run", reports[title].pack, "evaluation.json")
        if title != BUNDLED:
            st.caption(f"Your last {MAX_REPORTS} runs are {how_long_work_is_kept()}.")
    if reports[title].model == model.name and reports[title].model_digest != model.digest:
        show_warning(f"This run is of another version of {model.name}, and not of the one here.")
    return reports[title], title


def _menu_key(model: str) -> str:
    return f"report-{model}"


def _keep(owner: str, words: str, report: Report) -> None:
    """Add ``report`` to a model's menu under a title of its own, and show it."""
    state, earlier = st.session_state, work().reports.get(owner, {})
    title = unused(words, [title for title, each in earlier.items() if each != report])
    newest = list((earlier | {title: report}).items())[-MAX_REPORTS:]
    work().reports = work().reports | {owner: dict(newest)}
    state[_menu_key(owner or state.model)] = title


def _run_form(model: Model) -> tuple[list[str], Plan] | None:
    names = SERVER.catalogue.datasets()
    if ACCESS.classroom:
        st.caption("In classroom mode, evaluations cannot be run.")
        return None
    if len(names) < 2:
        st.caption("To run one here, at least two data sets must be named at launch.")
        return None
    usual = own_dataset(model)

    def persist(name: str) -> dict[str, Any]:
        return links.persist(f"evaluate-{model.name}-{name}")

    with st.container():  # a form would lose its choices on a reload
        first = names.index(usual) if usual else None
        own = st.selectbox("Its own kind of data", names, first, **persist("own"))
        others = [x for x in names if x != usual][:1] if usual else []
        foreign = st.multiselect("Foreign data", names, others, **persist("foreign"))
        images = st.select_slider(
            "Images of each", [50, 100, 200, 500, 1000], 200, **persist("images")
        )
        with st.expander("Rivals and attacks"):
            title = partial(title_of, model)
            rivals = st.multiselect(
                "Methods", list(TITLES), USUAL_RIVALS, title, **persist("rivals")
            )
            known: list[AttackName] = [name for name in ATTACKS if is_installed(name)]
            attacks = st.multiselect(
                "Attacks", known, format_func=lambda x: ATTACKS[x].title, **persist("attacks")
            )
            corruptions = st.checkbox("Corruptions", **persist("corruptions"))
        if not st.button("Run", type="primary"):
            return None
    if own is None:
        show_error(f"No set here seems to be {model.name}'s own. Choose the one that is.")
        return None
    st.session_state.pop("cancelled", None)
    plan = Plan(
        rivals=tuple(rivals) or USUAL_RIVALS,
        attacks=tuple((x, None) for x in attacks),
        corruptions=corruptions,
        images=images,
        attacked=images // 5,
    )
    return [own, *foreign], plan


def _open(uploads: list[Upload]) -> None:
    """A run goes to its own model, which is then shown."""
    errors = st.session_state.report_errors = []
    for upload in uploads:
        try:
            report = read_report(upload.name, upload.content)
            with reading(upload.name):  # sound parts may still not belong together
                evaluation_figure(report)
        except InputError as error:
            errors.append(str(error))
            continue
        if report.model in SERVER.catalogue.models():
            st.session_state.model = report.model
            links.mark_chosen("model")
            _keep(report.model, f"From {upload.name}", report)
        else:
            _keep(NOT_HERE, f"Of {report.model}, which is not on offer, from {upload.name}", report)


@cache
def _bundled(model: str) -> Report | None:
    path = app_root() / "assets" / "evaluations" / f"{model}.json"
    return read_report(path.name, path.read_bytes()) if path.is_file() else None


def _evaluate(model: Model, names: Sequence[str], plan: Plan, slot: DeltaGenerator) -> None:
    """The first set is the model's own. Finished batches are cached, so a cancelled run resumes."""
    with progress_bar(slot, plan) as progress:
        data, *others = map(SERVER.catalogue.dataset, names)
        report = evaluate(
            model, data, others, plan, run=SERVER.run, memo=SERVER.results, progress=progress
        )
    _keep(model.name, f"Run on a subset of {names[0]}", report)
