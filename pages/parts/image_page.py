"""The frame that every page about one image shares: pickers, a headline and a toolbar."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from pages.parts.controls.display import before_clear_toggle, display_controls
from pages.parts.controls.export import export_control
from pages.parts.controls.options import forget_classes_of_other_images
from pages.parts.feedback import compute_figure, input_errors_shown
from pages.parts.pickers.dataset import in_distribution_of
from pages.parts.pickers.image import pick_image
from pages.parts.pickers.model import choose_model_for_upload, pick_model, show_model_advice
from uncertainty_core.analysis.explanation import Request
from uncertainty_core.figures.content.blocks import Input, ResultFigure
from uncertainty_core.text import escape

R = TypeVar("R")


class ImagePage:
    """The current model and image. A page puts its own controls in ``tools``.

    The arguments are those of ``display_controls``.
    """

    def __init__(self, maps: bool = True, original: str = "") -> None:
        try:
            with st.container(key="status-following"):
                choose_model_for_upload()
            self.model = pick_model()
            with input_errors_shown(ends_page=True):
                self.choice, self.input, self.photo = pick_image(self.model)
                with st.container(gap="xxsmall"):
                    self._top = st.container(gap="xsmall")
                    show_model_advice(self.model, self.choice)
        finally:
            st.session_state.pop("decoded", None)
        forget_classes_of_other_images(self.model, self.choice.id)
        with st.container(horizontal=True, key="toolbar"):
            self.tools = st.container(horizontal=True, vertical_alignment="center", width="stretch")
            with st.container(
                horizontal=True, width="content", gap="xsmall", vertical_alignment="center"
            ):
                segments = maps and "regions" in self.model.spec.gives
                is_before = segments and before_clear_toggle()
                self.actions = st.container(horizontal=True, width="content", gap="xsmall")
                # Last, as it opens over the page's edge.
                self.display = display_controls(maps, original, has_clear_toggle=not segments)
        if is_before:
            self.display.weighing["adjusted_maps"] = False
        self.style, self.weighing = self.display.style, self.display.weighing
        self._status = st.container(key="status").empty()

    def compute(self, request: Request[R], inputs: Sequence[Input] = ()) -> ResultFigure[R]:
        """``request`` of the current image, unless other ``inputs`` are given."""
        with input_errors_shown(ends_page=True):
            return compute_figure(request, [self.model], inputs or [self.input], self._status)

    def headline(self, headline: str, *details: str) -> None:
        """The page's sentence, and where its image came from."""
        name, notes = self.choice.item.name, self.input.image.notes
        unshared = "A link does not carry it" * (self.choice.source != "sample")
        parts = name, self._truth(), self.choice.credit, unshared, *notes, *details
        self.plain_headline(headline, " · ".join(filter(None, parts)))

    def _truth(self) -> str:
        label, dataset = self.choice.item.label, self.choice.dataset
        if label is None:
            return ""
        if dataset and not in_distribution_of(self.model, dataset).is_own:
            return f"Labelled {label} in a foreign set"
        return f"True label: {self.model.spec.class_name(label)}"

    def plain_headline(self, headline: str, caption: str) -> None:
        self._top.header(escape(headline), anchor=False)
        self._top.caption(escape(caption))

    def offer_export(self, figure: ResultFigure[object]) -> None:
        with self.actions:
            export_control(figure, self.display)
