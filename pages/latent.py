"""Inside CLEAR: the image among the classes, the steps to the adjusted opinion, and inversion."""

import streamlit as st

from pages.parts.glossary import meaning
from pages.parts.image_page import ImagePage
from pages.parts.results.charts import show_charts, show_table
from pages.parts.results.latent import calibration_controls, inversion_section, show_steps
from pages.parts.state import links
from uncertainty_core.analysis.latent import LatentRequest
from uncertainty_core.figures.content import latents
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.text import escape

EXACT = " This preset takes the exact mean over all views, so the drawn ones change nothing."
PARTS = {"steps": "Conflict, step by step", "inversion": "Feature inversion"}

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
        "δ", 0.0, 30.0, min(usual.delta, 30.0), "delta", step=0.5, help=meaning("δ")
    )
    percentile = calibration.profile and links.slider(
        "Reference percentile",
        *(1, 100, round(100 * usual.quantile)),
        "percentile",
        key=f"percentile-{preset}",
        help=meaning("Reference"),
    )
    views = links.slider("Views", 2, 100, usual.views, "views", help=meaning("View"))
    last = list(layers)[-1]
    layer = links.choice(
        st.selectbox, "Layer", layers, "layer", last, help=meaning("Latent vector")
    )

request = LatentRequest(preset=preset, layer=layer, views=views, percentile=percentile, delta=delta)
figure = page.show(request)
steps = figure.result
page.say(latents.latent_story(steps))
page.offer(figure)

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
