"""A case's report and maps, as downloads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import streamlit as st

from pages.parts.controls.export import download, export_control
from pages.parts.feedback import progress_bar
from pages.parts.state.visit import work
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.figures.content.blocks import Text
from uncertainty_core.figures.requests import figure_of
from uncertainty_core.maps.uam import Map
from uncertainty_core.review.case import Case
from uncertainty_core.review.dicom_export import why_no_dicom
from uncertainty_core.review.map_volumes import exported_maps, maps_as_dicom, maps_as_nifti
from uncertainty_core.review.report import case_report
from uncertainty_core.review.store import Review
from uncertainty_core.review.tables import slices_table
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import volume_key

IDENTIFIERS = (
    "**The DICOM files carry the patient's name, ID and birth date**, so that a hospital viewer "
    "lays them on the scan. No other export does."
)


def case_exports(
    model: Model, case: Case, reviews: Sequence[Review], index: int, shown: Findings | None
) -> None:
    """``shown`` is a classifier's explanation of the slice at ``index``, if its map is on."""
    if case.volume.burned_in and case.reading.is_scan:
        asked = st.toggle(
            "Export pictures",
            key=f"pictures-{case.volume.digest}",
            help="Although the header declares burned-in text. They are still cut to the anatomy.",
        )
        case = replace(case, include_input=asked)

    is_predicted = volume_key(case.volume) in work().uploads.predictions

    def report() -> bytes:
        return case_report(None if is_predicted else model, case, reviews, SERVER.run)

    download("Report as PDF", report, f"case-{case.code}.pdf")
    if case.reading.is_scan:
        with st.popover("Maps", icon=":material/layers:"), st.container(width=380, gap="xsmall"):
            st.caption("The whole scan's outlines and maps on its own grid, for another viewer.")
            _volume_export(model, case, "NIfTI", maps_as_nifti)
            if ACCESS.classroom:
                st.caption("DICOM is off in classroom mode, because it names the patient.")
            elif why := why_no_dicom(case.volume):
                st.caption(why)
            else:
                st.markdown(IDENTIFIERS)
                _volume_export(model, case, "DICOM", maps_as_dicom)
    if shown and not case.why_not_pictured(index):
        figure = figure_of(shown)
        notice = [] if shown.origin.notice == NOTICE else [Text(NOTICE, "notice")]
        tables = {"slices": slices_table(case), **figure.tables}
        export_control(
            replace(figure, name="slice", blocks=[*figure.blocks, *notice], tables=tables)
        )


def _volume_export(
    model: Model, case: Case, kind: str, pack: Callable[[Case, Mapping[str, Map]], bytes]
) -> None:
    """In two steps, so that its progress and any error are on the page."""
    slot, key = st.empty(), (case.reading.model_digest, volume_key(case.volume), case.include_input)
    if st.session_state.get(f"maps-{kind}", (None,))[0] != key:
        if not slot.button(f"Make {kind} files"):
            return
        with progress_bar(slot) as progress:
            maps = exported_maps(model, case, progress, SERVER.run)
            progress(f"Writing {kind}", 1)
            st.session_state[f"maps-{kind}"] = key, pack(case, maps)
    content = st.session_state[f"maps-{kind}"][1]
    with slot:
        download(f"Maps as {kind}", lambda: content, f"case-{case.code}-{kind.lower()}.zip")
