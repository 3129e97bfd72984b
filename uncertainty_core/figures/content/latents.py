"""CLEAR's geometry around one image (CLEAR figure 10), and its inverted views (figure 11)."""

import numpy as np
import pandas as pd

from uncertainty_core.analysis.inversion import Inversion, Inverted
from uncertainty_core.analysis.latent import Inside
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.diagnostics import EDGES, IDEALS
from uncertainty_core.figures.content.blocks import DASHES, Chart, Charts, Plate, Row, Series, Text
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.palette import (
    ACCENT,
    CHANGE,
    NEUTRAL,
    UNFAMILIAR,
    class_colour,
)
from uncertainty_core.figures.content.panels import Panel, shorten
from uncertainty_core.figures.content.result import Exhibit
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.networks.layers import layer_name


def latent_exhibit(model: Model, inside: Inside) -> Exhibit[Inside]:
    plane, notice = inside.plane, model.spec.about.notice
    charts = [plane_chart(inside), layer_chart(inside), *whitening_charts(inside)]
    plate: Plate = [
        *titled(latent_story(inside), model.name, notice, layer_name(inside.layer)),
        Charts(charts, shape=0.85),
    ]
    caption = (
        f"CLEAR's geometry for the model {model.name}, in the layer {inside.layer}. The ellipses "
        "hold "
        f"95% of each class's Gaussian on two principal directions, which carry "
        f"{plane.variance_share:.0%} of the variance. {latent_story(inside)} {notice}"
    )
    tables = {"steps": steps_table(inside)}
    if inside.calibration.profile:
        tables["whitening"] = diagnostics_table(inside)
    arrays = {
        "point": plane.point,
        "views": plane.views,
        "adjusted_evidence": inside.adjusted.evidence,
    }
    arrays["ellipses"] = np.stack(list(plane.ellipses.values()))
    return Exhibit("latent", inside, plate, caption.strip(), tables, arrays)


def latent_story(inside: Inside) -> str:
    ratio = inside.raw / inside.calibration.reference
    if inside.conflict == 0 and inside.unfamiliar:
        return "The image is unfamiliar, yet its raw conflict is too low for CLEAR to cut evidence."
    if inside.conflict == 0:
        return f"The features are ordinary for “{inside.label}”, so CLEAR keeps all the evidence."
    kept = "under 1%" if inside.scale < 0.01 else f"{inside.scale:.0%}"
    return (
        f"The raw conflict is {ratio:,.1f} times the reference, so CLEAR keeps {kept} of the "
        "evidence."
    )


def steps_table(inside: Inside) -> pd.DataFrame:
    before, after = inside.opinion, inside.adjusted
    steps = {
        "Raw conflict": inside.raw,
        "Reference": inside.calibration.reference,
        "Conflict": inside.conflict,
        "δ": inside.calibration.settings.delta,
        "Scale": inside.scale,
        "Belief before": before.belief.max(),
        "Belief after": after.belief.max(),
        "Vacuity before": before.vacuity,
        "Vacuity after": after.vacuity,
    }
    return pd.DataFrame({"step": list(steps), "value": list(steps.values())})


def diagnostics_table(inside: Inside) -> pd.DataFrame:
    """CLEAR's table 9, for every layer."""
    assert inside.calibration.profile
    rows = zip(inside.calibration.geometries, inside.calibration.profile.diagnostics, strict=True)
    measured = {layer_name(layer): row[: len(IDEALS)].numpy() for layer, row in rows}
    return pd.DataFrame({"Diagnostic": list(IDEALS), "Ideal": list(IDEALS.values())} | measured)


def plane_chart(inside: Inside) -> Chart:
    plane = inside.plane
    series = [
        Series(
            shorten(name, 14),
            outline[:, 0],
            outline[:, 1],
            ACCENT if name == inside.label else NEUTRAL,
            "solid" if name == inside.label else "dot",
            tag=True,
        )
        for name, outline in plane.ellipses.items()
    ]
    series += [
        Series("This image", plane.point[:1], plane.point[1:], UNFAMILIAR, None, "star", 15),
        Series(
            "Its views", plane.views[:, 0], plane.views[:, 1], class_colour(3), None, "circle", 4
        ),
    ]
    return Chart("Among the classes", "First principal direction", "Second", series)


def views_chart(inside: Inside) -> Chart:
    """The views lie so close to the image that the plane cannot tell them apart."""
    offsets = inside.plane.views - inside.plane.point
    series = [
        Series("This image", [0], [0], UNFAMILIAR, None, "star", 15),
        Series("Its views", offsets[:, 0], offsets[:, 1], class_colour(3), None, "circle", 7),
    ]
    return Chart("Close up", "Offset, first direction", "Second", series)


def layer_chart(inside: Inside) -> Chart:
    x = list(range(len(inside.by_layer)))
    bars = Series("Conflict", x, list(inside.by_layer.values()), UNFAMILIAR, bars=True)
    names = {
        float(k): layer_name(layer).removeprefix("before ")
        for k, layer in enumerate(inside.by_layer)
    }
    return Chart("Conflict per layer", "Layer", "Deviations", [bars], ticks=names)


def whitening_charts(inside: Inside) -> list[Chart]:
    profile = inside.calibration.profile
    if profile is None:
        return []
    x = ((EDGES[1:] + EDGES[:-1]) / 2).numpy()
    density = profile.diagnostics[list(inside.by_layer).index(inside.layer), len(IDEALS) :].numpy()
    series = [
        Series("Held-out images", x, density, NEUTRAL, bars=True, opacity=0.6),
        Series("Standard normal", x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), ACCENT),
    ]
    return [Chart("After whitening", "Whitened coordinate", "Density", series)]


def inversion_exhibit(model: Model, inversion: Inversion) -> Exhibit[Inversion]:
    named = {f"View {n}": view for n, view in enumerate(inversion.views, start=1)}
    named["Made ordinary"] = inversion.centre
    start, notice = inversion.start.image.pixels, model.spec.about.notice
    changes = {
        name: np.abs(np.atleast_3d(x.image.pixels - start)).mean(2) for name, x in named.items()
    }
    top = max(1e-3, *(float(np.percentile(change, 99.5)) for change in changes.values()))
    images = [
        Panel(name, _about(each, inversion), each.image.pixels)
        for name, each in ({"Input": inversion.start} | named).items()
    ]
    unchanged = Panel("Input", "no difference", np.zeros_like(start))
    differences = [
        Panel(name, "difference", start, x, CHANGE, scale=(0, top)) for name, x in changes.items()
    ]
    series = [
        Series(
            name,
            np.arange(len(each.distances)),
            each.distances,
            class_colour(n),
            DASHES[n % len(DASHES)],
        )
        for n, (name, each) in enumerate(named.items())
    ]
    plate: Plate = [
        *titled("Images that would have these latent vectors", model.name, notice),
        Row(images, len(images), label="Image"),
        Row([unchanged, *differences], len(images), titles=False, label="Difference"),
        Charts([Chart("Latent distance", "Step", "Share left", series, (0, 1.1))], 0.25),
        Text(inversion_note(inversion), "note"),
    ]
    table = pd.DataFrame(
        {
            "target": name,
            "target_conflict": each.target_conflict,
            "distance_left": each.distances[-1],
        }
        | vars(each.latent)
        for name, each in ({"Input": inversion.start} | named).items()
    )
    caption = (
        f"Feature inversion under the model {model.name}: the input, sampled views of it, and the "
        "input "
        f"moved towards the centre of “{inversion.label}”, with each one's difference from the "
        "input "
        f"below. {inversion_note(inversion)} {notice}"
    )
    arrays = {"differences": np.stack(list(changes.values()))}
    arrays["distances"] = np.stack([each.distances for each in named.values()])
    return Exhibit("inversion", inversion, plate, caption.strip(), {"targets": table}, arrays)


def inversion_note(inversion: Inversion) -> str:
    sentences = [
        f"The views are drawn in the layer {layer_name(inversion.layer)} with τ = "
        f"{inversion.tau:g}, enlarged from CLEAR's {inversion.own_tau:g} so that the change shows. "
        "Their conflict is that layer's alone, over the input's there."
    ]
    if max(view.distances[-1] for view in inversion.views) > 0.5:
        sentences.append("No image comes close to them: units that are switched off cannot follow.")
    return " ".join([*sentences, *unfamiliar_note(inversion.start.latent.unfamiliar)])


def _about(inverted: Inverted, inversion: Inversion) -> str:
    """One layer's conflict is not CLEAR's raw conflict, which joins all, so ratios are shown."""
    if inverted in inversion.views:
        return f"{inverted.target_conflict / inversion.start.target_conflict:,.1f} × the conflict"
    word = "unfamiliar" if inverted.latent.unfamiliar else "familiar"
    return "" if np.isnan(p := inverted.latent.p_value) else f"{word}, p = {p:.2g}"
