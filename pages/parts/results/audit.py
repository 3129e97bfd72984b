"""An audit's four questions, and their answers."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import progress_bar
from pages.parts.pickers.gallery import Tile, show_tiles, thumbnail
from pages.parts.results.charts import show_chart
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.auditing import report
from uncertainty_core.auditing.findings import DataAudit, audit_scan
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.classification.scan import ScoredDataset
from uncertainty_core.text import escape

T = TypeVar("T")
ERRORS = {error: f"{100 * error:g}%" for error in (0.005, 0.01, 0.02, 0.05, 0.1)}


def show_audit(
    model: Model, scan: ScoredDataset, fit: Fit, open_image: Callable[[str], None]
) -> Callable[[], None]:
    """Shows the quick answers. What it returns shows the slow one, and the Export control."""
    audit = _kept("audited", scan, partial(audit_scan, model, scan, fit, run=SERVER.run))
    error = st.session_state.get("error", 0.02)
    sections = [report.labels_section(audit), report.groups_section(audit)]
    with st.container(horizontal=True, gap="large", key="audit"):
        with st.container(gap="xsmall"):
            top = st.container(gap="xsmall")
            if audit.trials[0].size:
                error = links.choice(st.segmented_control, "Error to allow", ERRORS, "error", 0.02)
            rule = audit.handover(error)
            sections.insert(0, report.handover_section(audit, rule))
            with top:
                _show_answer(sections[0])
            _show_pictures(sections[0], audit, open_image)
        with st.container(gap="xsmall"):
            _show_answer(sections[1])
            _show_pictures(sections[1], audit, open_image)
    with st.container(gap="xsmall"):
        _show_answer(sections[2])
        _show_pictures(sections[2], audit, open_image)
    last = st.container(gap="xsmall")

    def finish() -> None:
        with last:
            classes = _kept("audited_classes", audit, partial(audit.classes, run=SERVER.run))
            _show_answer(section := report.classes_section(audit, classes))
            _show_pictures(section, audit, open_image)
        export_control(report.audit_figure(audit, rule, [*sections, section]))

    return finish


def _kept(key: str, source: object, make: Callable[[Progress], T]) -> T:
    if st.session_state.get(key, (None,))[0] is not source:
        with progress_bar(st.empty()) as progress:
            st.session_state[key] = source, make(progress)
    return st.session_state[key][1]


def _show_answer(section: report.AuditSection) -> None:
    st.subheader(section.question, anchor=False)
    st.markdown(escape(section.answer))


def _show_pictures(
    section: report.AuditSection, audit: DataAudit, open_image: Callable[[str], None]
) -> None:
    def tile(row: int, caption: str) -> Tile:
        item = audit.scan.data.items[row]
        label = f"{item.name}: taken for {audit.table['label'][row]}"
        return Tile(str(row), label, thumbnail(item.read()), caption)

    if section.chart:
        show_chart(section.chart, "risk", 260)
    if tiles := {title: [tile(*x) for x in own.items()] for title, own in section.images.items()}:
        show_tiles(tiles, f"tiles-{section.question.split()[0]}", section.columns, open_image)
    if section.rows:
        show_rows(section.rows, Style(), report.SIDE)
    st.caption(escape(section.note))
