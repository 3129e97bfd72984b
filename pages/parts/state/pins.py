"""Results that the visitor has set aside for a figure of several."""

from dataclasses import dataclass

import streamlit as st

from pages.parts.state.choice import Choice
from pages.parts.state.visit import work
from uncertainty_core.front.explaining import AnyMethod, Options
from uncertainty_core.front.images import Image, Input
from uncertainty_core.front.models import Model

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

    def row_key(self, by_model: bool) -> str:
        """Pins that differ only in what the columns vary would give the same row."""
        classes = f"{self.options.target}-{self.options.versus}"
        if not by_model:
            return f"{self.model}-{classes}-{self.input.image.digest[:16]}"
        chose_classes = (self.options.target, self.options.versus) != (None, None)
        return self.key if chose_classes else f"{self.options.method}-{self.choice.id}"

    def options_for(self, model: Model, method: AnyMethod) -> Options:
        """The pinned classes mean nothing to another model."""
        if model.name != self.model:
            return Options(method=method)
        return Options(method=method, target=self.options.target, versus=self.options.versus)

    def input_for(self, model: Model) -> Input:
        """For another model, the image is fitted anew from its original."""
        if model.name == self.model or self.input.original is None:
            return self.input
        image = self.input.image
        original = Image(self.input.original, medical=image.medical, burned_in=image.burned_in)
        fit = model.spec.preprocessing.fit
        return Input(fit(original, "auto" if self.choice.source == "upload" else "resize"))


def pins() -> dict[str, Pin]:
    return work().pins


def unpin(*keys: str) -> None:
    work().pins = {key: pin for key, pin in pins().items() if key not in keys}


def _add(pin: Pin) -> None:
    work().pins = pins() | {pin.key: pin}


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
        on_click=_add,
        args=[pin],
        disabled=len(pins()) >= MAX_PINS,
        icon=":material/keep:",
        help=f"Keeps this result for a grid on the Figures page, which takes up to {MAX_PINS}.",
    )
