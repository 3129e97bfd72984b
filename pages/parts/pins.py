"""Results that the visitor has set aside for a figure of several."""

from dataclasses import dataclass

import streamlit as st

from pages.parts.choice import Choice
from uncertainty_core.analysis.options import Options
from uncertainty_core.attribution import MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.exhibit import Input
from uncertainty_core.inputs.image import Image

MAX_PINS = 8


@dataclass(frozen=True, eq=False)
class Pin:
    choice: Choice
    model: str
    options: Options
    input: Input

    @property
    def key(self) -> str:
        asked = f"{self.options.method}-{self.options.target}-{self.options.versus}"
        return f"{self.model}-{asked}-{self.input.image.digest[:16]}"

    def options_for(self, model: Model, method: MethodName) -> Options:
        """The pinned classes mean nothing to another model."""
        if model.name != self.model:
            return Options(method=method)
        return Options(method=method, target=self.options.target, versus=self.options.versus)

    def input_for(self, model: Model) -> Input:
        """For another model, the image is fitted anew from its original."""
        if model.name == self.model or self.input.original is None:
            return self.input
        original = Image(self.input.original, medical=self.input.image.medical)
        fit = model.spec.preprocessing.fit
        return Input(fit(original, "auto" if self.choice.source == "upload" else "resize"))


def pins() -> dict[str, Pin]:
    return st.session_state.setdefault("pins", {})


def unpin(key: str) -> None:
    pins().pop(key, None)


def pin_button(pin: Pin) -> None:
    if pin.key in pins():
        st.button(
            "Pinned",
            on_click=unpin,
            args=[pin.key],
            icon=":material/check:",
            help="Click to unpin.",
        )
        return
    st.button(
        "Pin",
        on_click=pins().update,
        args=[{pin.key: pin}],
        disabled=len(pins()) >= MAX_PINS,
        icon=":material/keep:",
        help=f"Keeps this result for a grid on the Figures page, which takes up to {MAX_PINS}.",
    )
