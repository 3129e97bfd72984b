"""A case's report and maps, as downloads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import streamlit as st

from pages.parts.controls.downloads import download
from pages.parts.controls.export import export_control
from pages.parts.feedback import progress_bar
from uncertainty_core.front import review
from uncertainty_core.front.base import ACCESS
from uncertainty_core.front.explaining import Findings, figure_of
from uncertainty_core.front.figures import Text
from uncertainty_core.front.models import Model

IDENTIFIERS = (
    "**The DICOM files carry the patient's name, ID and birth date**, so that a hospital viewer "
    "lays them on the scan. No other export does."
)


def case_exports(
    model: Model,
    case: review.Case,
    reviews: Sequence[review.Review],
    index: int,
    shown: Findings | None,
) -> None:
    """``shown`` is a classifier's explanation of the slice at ``index``, if its map is on."""
    if case.volume.burned_in and case.reading.is_scan:
        asked = st.toggle(
            "Export pictures",
            key=f"pictures-{case.volume.digest}",
            help="Although the header declares burned-in text. They are still cut to the anatomy.",
        )
        case = replace(case, include_input=asked)

    def report() -> bytes:
        return review.case_report(model, case, reviews)

    download("Report as PDF", report, f"case-{case.code}.pdf")
    if case.reading.is_scan:
        with st.popover("Maps", icon=":material/layers:"), st.container(width=380, gap="xsmall"):
            st.caption("The whole scan's outlines and maps on its own grid, for another viewer.")
            _volume_export(model, case, "NIfTI", review.maps_as_nifti)
            if ACCESS.classroom:
                st.caption("DICOM is off in classroom mode, because it names the patient.")
            elif why := review.why_no_dicom(case.volume):
                st.caption(why)
            else:
                st.markdown(IDENTIFIERS)
                _volume_export(model, case, "DICOM", review.maps_as_dicom)
    if shown and not case.why_not_pictured(index):
        figure = figure_of(shown)
        notice = [] if shown.origin.notice == review.NOTICE else [Text(review.NOTICE, "notice")]
        tables = {"slices": review.slices_table(case), **figure.tables}
        export_control(
            replace(figure, name="slice", blocks=[*figure.blocks, *notice], tables=tables)
        )


def _volume_export(
    model: Model,
    case: review.Case,
    kind: str,
    pack: Callable[[review.Case, Mapping[str, review.Map]], bytes],
) -> None:
    """In two steps, so that its progress and any error are on the page."""
    slot, key = st.empty(), (model.digest, review.volume_key(case.volume), case.include_input)
    if st.session_state.get(f"maps-{kind}", (None,))[0] != key:
        if not slot.button(f"Make {kind} files"):
            return
        with progress_bar(slot) as progress:
            maps = review.exported_maps(model, case, progress)
            progress(f"Writing {kind}", 1)
            st.session_state[f"maps-{kind}"] = key, pack(case, maps)
    content = st.session_state[f"maps-{kind}"][1]
    with slot:
        download(f"Maps as {kind}", lambda: content, f"case-{case.code}-{kind.lower()}.zip")
