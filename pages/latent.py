"""Inside CLEAR: the image among the classes, the steps to the adjusted opinion, and inversion."""

from html import escape as html
from typing import get_args

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.glossary import help_for
from pages.parts.image_page import ImagePage
from pages.parts.pickers.dataset import in_distribution_of, own_dataset, show_in_distribution
from pages.parts.results.charts import show_charts, show_table
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.inversion import InversionRequest, easiest_layer
from uncertainty_core.analysis.latent import LatentRequest, LatentSteps
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.figures.content import latents
from uncertainty_core.figures.content.blocks import Charts, Row
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.classification.recalibrate import trial_calibration
from uncertainty_core.text import escape

EXACT = " This preset takes the exact mean over all views, so the drawn ones change nothing."
PARTS = {"steps": "Conflict, step by step", "inversion": "Feature inversion"}
TAUS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def calibration_controls(model: Model) -> tuple[Model, Preset]:
    """The preset and τ. Any that the bundle lacks are calibrated now, for this page alone."""
    data = None if ACCESS.classroom else own_dataset(model)
    presets = list(dict.fromkeys([*model.spec.presets, *(get_args(Preset) if data else ())]))
    with st.popover("Calibration", icon=":material/settings:"):
        preset = links.choice(
            st.segmented_control, "Preset", presets, "preset", help=help_for("Preset")
        )
        own = model.calibrations[preset].settings.tau if preset in model.calibrations else None
        usual = own or Settings().tau
        taus = sorted({usual, *TAUS}) if data else [usual]
        tau = links.choice(
            st.selectbox, "τ", taus, "tau", usual, help=help_for("τ"), disabled=not data
        )
        _about_reference(model, data)
    if tau == own or data is None:
        return model, preset
    settings = Settings(preset=preset, tau=tau)
    slot = st.container(width="stretch").empty()
    with (
        input_errors_shown(ends_page=True),
        progress_bar(slot, (model.digest, settings)) as progress,
    ):
        images = SERVER.catalogue.dataset(data)
        trial = SERVER.cached(
            trial_calibration, model, images, settings, progress=progress, here=True
        )
    return trial, preset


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
        ("Reference", f"{steps.calibration.reference:,.3g}", f"percentile {steps.percentile:g}"),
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
    default = InversionRequest()
    with st.container(horizontal=True, gap="medium", key="sliders"):
        about = help_for("τ")
        tau = links.slider("Enlarged τ", 0.25, 5.0, default.tau, "enlarged", step=0.25, help=about)
        about = help_for("View")
        views = links.slider("Views to invert", 1, 4, default.views, "inverted", help=about)
        about = help_for("Feature inversion")
        layer = links.choice(st.selectbox, "Layer", layers, "target", usual, help=about)
    figure = page.compute(InversionRequest(preset=preset, layer=layer, views=views, tau=tau))
    label = figure.result.label
    page.headline(f"What would have to change for this image to be an ordinary “{label}”?")
    page.offer_export(figure)
    with st.container(horizontal=True, gap="large", key="film"):
        with st.container(key="film-strip"):
            show_rows([block for block in figure.blocks if isinstance(block, Row)], page.style)
        with st.container(key="film-frame"):
            charts = next(block for block in figure.blocks if isinstance(block, Charts)).charts
            show_charts(charts, "inversion", 300)
            st.caption(escape(latents.inversion_note(figure.result)))


page = ImagePage(maps=False)
if not page.model.calibrations:
    st.info(escape(page.model.why_uncalibrated()), icon=":material/info:")
    links.stop()
with page.tools:
    part = links.choice(st.segmented_control, "Part", PARTS, "part", label_visibility="collapsed")
    page.model, preset = calibration_controls(page.model)
calibration = page.model.calibration(preset)
if part == "inversion":
    inversion_section(page, preset)
    links.stop()

usual, layers = calibration.settings, {x: layer_name(x) for x in calibration.geometries}
with st.container(horizontal=True, gap="medium", key="sliders"):
    delta = links.slider(
        "δ", 0.0, 30.0, min(usual.delta, 30.0), "delta", step=0.5, help=help_for("δ")
    )
    percentile = calibration.profile and links.slider(
        "Reference percentile",
        *(1, 100, round(100 * usual.quantile)),
        "percentile",
        key=f"percentile-{preset}",
        help=help_for("Reference"),
    )
    views = links.slider("Views", 2, 100, usual.views, "views", help=help_for("View"))
    last = list(layers)[-1]
    layer = links.choice(
        st.selectbox, "Layer", layers, "layer", last, help=help_for("Latent vector")
    )

request = LatentRequest(preset=preset, layer=layer, views=views, percentile=percentile, delta=delta)
figure = page.compute(request)
steps = figure.result
page.headline(latents.latent_story(steps))
page.offer_export(figure)

show_steps(steps)
charts = [latents.plane_chart(steps), latents.views_chart(steps), latents.layer_chart(steps)]
show_charts(charts, "latent", 340, widths=[2, 1, 1.3])
st.caption(
    "Each ellipse holds 95% of a class's Gaussian. The plane carries "
    f"{steps.plane.variance_share:.0%} "
    "of this layer's variance, so an image inside an ellipse can still be far from it in the rest."
    + (EXACT if preset == "default" else "")
)
if calibration.profile:
    about = "Measured on held-out calibration images, each whitened without its own fold."
    with st.container(horizontal=True, gap="large", key="halves"):
        with st.container(gap="xsmall"):
            st.subheader("Does the geometry fit?", anchor=False, help=about)
            show_table(latents.diagnostics_table(steps), "{:.3f}")
        with st.container():
            show_charts(latents.whitening_charts(steps), "whitening", 320)
