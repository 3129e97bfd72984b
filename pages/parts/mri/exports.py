"""A case's report and maps, as downloads."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from pages.parts.downloads import download
from pages.parts.export import export_control
from pages.parts.feedback import progress_bar
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.backend.uploads import key_of
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.plate import Text
from uncertainty_core.maps import ALWAYS
from uncertainty_core.review.case import NOTICE, Case
from uncertainty_core.review.map_volumes import maps_as_nifti
from uncertainty_core.review.report import case_report
from uncertainty_core.review.store import Review
from uncertainty_core.views.maps import exhibit_of


def slice_maps(model: Model, answered: bool) -> tuple[str, ...]:
    """The belief map is the support for an answer, so it is not shown without one."""
    maps = (*ALWAYS, "conflict") if model.local else ALWAYS
    return tuple(name for name in maps if answered or name != "belief")


def explain_slice(model: Model, case: Case, index: int) -> Findings:
    maps = slice_maps(model, case.reading.answers_for(index))
    return BACKEND.explain(model, case.volume.slices[index], Options(maps=maps))


def case_exports(
    model: Model, case: Case, reviews: Sequence[Review], index: int, shown: Findings | None
) -> None:
    """``shown`` is the explanation of the slice at ``index``, if its map is on."""
    order = case.reading.by_doubt()

    def report() -> bytes:
        return case_report(case, order[0], explain_slice(model, case, order[0]), reviews)

    download("Report as PDF", report, f"case-{case.code}.pdf")
    if case.reading.is_scan:
        _nifti_export(model, case, order)
    if shown and not case.why_not_pictured(index):
        exhibit = exhibit_of(shown)
        slices = case.reading.slices.assign(slice=range(1, len(case.volume) + 1), notice=NOTICE)
        plate = [*exhibit.plate, *[Text(NOTICE, "notice")] * (shown.origin.notice != NOTICE)]
        tables = {"slices": slices, **exhibit.tables}
        export_control(replace(exhibit, name="slice", plate=plate, tables=tables))


def _nifti_export(model: Model, case: Case, order: Sequence[int]) -> None:
    slot, key = st.empty(), (model.digest, key_of(case.volume))
    about = "Maps every slice in the model's range, on the grid of the scan."
    if st.session_state.get("nifti", (None,))[0] != key:
        if not slot.button("NIfTI maps", help=about, icon=":material/layers:"):
            return
        results: dict[int, Findings] = {}
        with progress_bar(slot) as progress:
            for index in order:
                progress("Mapping the slices", len(results) / len(order))
                results[index] = explain_slice(model, case, index)
            st.session_state.nifti = key, maps_as_nifti(case.volume, results)
    content = st.session_state.nifti[1]
    with slot:
        download("Maps as NIfTI", lambda: content, f"case-{case.code}-maps.zip")
