"""The parts of the latent views page."""

from html import escape as html
from typing import get_args

import streamlit as st

from pages.parts.feedback import input_errors_shown, run
from pages.parts.glossary import meaning
from pages.parts.image_page import ImagePage
from pages.parts.pickers.dataset import in_distribution_of, own_dataset, show_in_distribution
from pages.parts.results.charts import show_charts
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.inversion import InversionRequest, easiest_layer
from uncertainty_core.analysis.latent import LatentSteps
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.figures.content.blocks import Charts, Row
from uncertainty_core.figures.content.latents import inversion_note
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.progress import Progress
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.classification.recalibrate import trial_calibration
from uncertainty_core.text import escape

TAUS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def calibration_controls(model: Model) -> tuple[Model, Preset]:
    """The preset and τ. Any that the bundle lacks are calibrated now, for this page alone."""
    data = None if ACCESS.classroom else own_dataset(model)
    presets = list(dict.fromkeys([*model.spec.presets, *(get_args(Preset) if data else ())]))
    with st.popover("Calibration", icon=":material/settings:"):
        preset = links.choice(
            st.segmented_control, "Preset", presets, "preset", help=meaning("Preset")
        )
        own = model.calibrations[preset].settings.tau if preset in model.calibrations else None
        usual = own or Settings().tau
        taus = sorted({usual, *TAUS}) if data else [usual]
        tau = links.choice(
            st.selectbox, "τ", taus, "tau", usual, help=meaning("τ"), disabled=not data
        )
        _about_reference(model, data)
    if tau == own or data is None:
        return model, preset
    settings = Settings(preset=preset, tau=tau)

    def calibrated(progress: Progress) -> Model:
        images = SERVER.catalogue.dataset(data)
        return SERVER.cached(
            trial_calibration, model, images, settings, progress=progress, here=True
        )

    with input_errors_shown(ends_page=True):
        slot = st.container(width="stretch").empty()
        return run(calibrated, (model.digest, settings), slot), preset


def _about_reference(model: Model, data: str | None) -> None:
    needed = "Another τ or preset needs a new reference"
    if data:
        st.caption(escape(f"{needed}, which is calibrated on {data}."))
    else:
        how = "start Doubtmap with `--data` and labelled images that this model finds familiar"
        st.caption(f"{needed}. To calibrate one here, {how}.")
    for name in [] if ACCESS.classroom else SERVER.catalogue.candidates_for(model):
        found = in_distribution_of(model, name)
        show_in_distribution(
            model, name, found.is_reference, f"{name}. {found.reason}", f"of-{name}"
        )


def show_steps(steps: LatentSteps) -> None:
    settings, before, after = steps.calibration.settings, steps.opinion, steps.adjusted
    guess = ", a guess at an unfamiliar image" if steps.unfamiliar else ""
    boxes = [
        ("Raw conflict", f"{steps.raw:,.3g}", "this image's"),
        (
            "Reference",
            f"{steps.calibration.reference:,.3g}",
            f"percentile {steps.percentile:g}",
        ),
        ("Conflict", f"{steps.conflict:.2f}", "(raw − ref) / (raw + ref) if above"),
        ("Scale", f"{steps.scale:.2g}", f"exp(−{settings.delta:g} × conflict)"),
        (
            "Belief",
            f"{before.belief.max():.2f} → {after.belief.max():.2f}",
            f"in “{steps.label}”{guess}",
        ),
        ("Vacuity", f"{before.vacuity:.2f} → {after.vacuity:.2f}", "evidence × scale"),
    ]
    cells = (
        f"<li>{name}<b>{value}</b><small>{html(how)}</small></li>" for name, value, how in boxes
    )
    st.html(f'<ol class="steps">{"".join(cells)}</ol>')


def inversion_section(page: ImagePage, preset: Preset) -> None:
    calibration = page.model.calibration(preset)
    layers = {layer: layer_name(layer) for layer in calibration.geometries}
    usual = easiest_layer(page.model, calibration) or list(layers)[-1]
    with st.container(horizontal=True, gap="medium", key="sliders"):
        tau = links.slider(
            "Enlarged τ",
            0.25,
            5.0,
            InversionRequest().tau,
            "enlarged",
            step=0.25,
            help=meaning("τ"),
        )
        views = links.slider(
            "Views to invert", 1, 4, InversionRequest().views, "inverted", help=meaning("View")
        )
        about = meaning("Feature inversion")
        layer = links.choice(st.selectbox, "Layer", layers, "target", usual, help=about)
    figure = page.show(InversionRequest(preset=preset, layer=layer, views=views, tau=tau))
    page.say(f"What would have to change for this image to be an ordinary “{figure.result.label}”?")
    page.offer(figure)
    with st.container(horizontal=True, gap="large", key="film"):
        with st.container(key="film-strip"):
            show_rows([block for block in figure.blocks if isinstance(block, Row)], page.style)
        with st.container(key="film-frame"):
            charts = next(block for block in figure.blocks if isinstance(block, Charts)).charts
            show_charts(charts, "inversion", 300)
            st.caption(escape(inversion_note(figure.result)))
