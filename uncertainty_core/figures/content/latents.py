"""CLEAR's geometry around one image (CLEAR figure 10), and its inverted views (figure 11)."""

import numpy as np
import pandas as pd

from uncertainty_core.analysis.inversion import Inversion, Inverted
from uncertainty_core.analysis.latent import LatentSteps
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.fit import EDGES, IDEALS
from uncertainty_core.figures.content import panels
from uncertainty_core.figures.content.blocks import (
    Chart,
    Charts,
    FigureContent,
    ResultFigure,
    Row,
    Series,
    Text,
    ranked_line,
)
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.content.redaction import with_cut
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.networks.layers import layer_name


def latent_figure(model: Model, steps: LatentSteps) -> ResultFigure[LatentSteps]:
    plane, notice = steps.plane, model.spec.about.notice
    charts = [plane_chart(steps), layer_chart(steps), *whitening_charts(steps)]
    blocks: FigureContent = [
        *titled(latent_story(steps), model.name, notice, layer_name(steps.layer)),
        Charts(charts, shape=0.85),
    ]
    caption = (
        f"CLEAR's geometry for the model {model.name}, in the layer {steps.layer}. The ellipses "
        "hold 95% of each class's Gaussian on two principal directions, which carry "
        f"{plane.variance_share:.0%} of the variance. {latent_story(steps)} {notice}"
    )
    tables = {"steps": steps_table(steps)}
    if steps.calibration.profile:
        tables["whitening"] = diagnostics_table(steps)
    arrays = {
        "point": plane.point,
        "views": plane.views,
        "adjusted_evidence": steps.adjusted.evidence,
    }
    arrays["ellipses"] = np.stack(list(plane.ellipses.values()))
    return ResultFigure("latent", steps, blocks, caption.strip(), tables, arrays)


def latent_story(steps: LatentSteps) -> str:
    ratio = steps.raw / steps.calibration.reference
    if steps.conflict == 0 and steps.unfamiliar:
        return "The image is unfamiliar, yet its raw conflict is too low for CLEAR to cut evidence."
    if steps.conflict == 0:
        return f"The features are ordinary for “{steps.label}”, so CLEAR keeps all the evidence."
    kept = "under 1%" if steps.scale < 0.01 else f"{steps.scale:.0%}"
    return (
        f"The raw conflict is {ratio:,.1f} times the reference, so CLEAR keeps {kept} of the "
        "evidence."
    )


def steps_table(steps: LatentSteps) -> pd.DataFrame:
    before, after = steps.opinion, steps.adjusted
    values = {
        "Raw conflict": steps.raw,
        "Reference": steps.calibration.reference,
        "Conflict": steps.conflict,
        "δ": steps.calibration.settings.delta,
        "Scale": steps.scale,
        "Belief before": before.belief.max(),
        "Belief after": after.belief.max(),
        "Vacuity before": before.vacuity,
        "Vacuity after": after.vacuity,
    }
    return pd.DataFrame({"step": list(values), "value": list(values.values())})


def diagnostics_table(steps: LatentSteps) -> pd.DataFrame:
    """CLEAR's table 9, for every layer."""
    assert steps.calibration.profile
    rows = zip(steps.calibration.geometries, steps.calibration.profile.diagnostics, strict=True)
    measured = {layer_name(layer): row[: len(IDEALS)].numpy() for layer, row in rows}
    return pd.DataFrame({"Diagnostic": list(IDEALS), "Ideal": list(IDEALS.values())} | measured)


def plane_chart(steps: LatentSteps) -> Chart:
    plane = steps.plane
    series = [
        Series(
            panels.shorten(name, 14),
            outline[:, 0],
            outline[:, 1],
            panels.ACCENT if name == steps.label else panels.NEUTRAL,
            "solid" if name == steps.label else "dot",
            tag=True,
        )
        for name, outline in plane.ellipses.items()
    ]
    series += _image_and_views(plane.point, plane.views, 4)
    return Chart("Among the classes", "First principal direction", "Second direction", series)


def views_chart(steps: LatentSteps) -> Chart:
    """The views lie so close to the image that the plane cannot tell them apart."""
    series = _image_and_views(np.zeros(2), steps.plane.views - steps.plane.point, 7)
    return Chart("Close up", "Offset, first direction", "Second direction", series)


def _image_and_views(point: np.ndarray, views: np.ndarray, size: float) -> list[Series]:
    return [
        Series("This image", point[:1], point[1:], panels.UNFAMILIAR, None, "star", 15),
        Series("Its views", views[:, 0], views[:, 1], panels.class_colour(3), None, "circle", size),
    ]


def layer_chart(steps: LatentSteps) -> Chart:
    names = [layer_name(layer).removeprefix("before ") for layer in steps.by_layer]
    x = list(range(len(names)))
    bars = Series("Conflict", x, list(steps.by_layer.values()), panels.UNFAMILIAR, bars=True)
    return Chart("Conflict per layer", "Layer", "Deviations", [bars], ticks=dict(enumerate(names)))


def whitening_charts(steps: LatentSteps) -> list[Chart]:
    profile = steps.calibration.profile
    if profile is None:
        return []
    x = ((EDGES[1:] + EDGES[:-1]) / 2).numpy()
    density = profile.diagnostics[list(steps.by_layer).index(steps.layer), len(IDEALS) :].numpy()
    series = [
        Series("Held-out images", x, density, panels.NEUTRAL, bars=True, opacity=0.6),
        Series("Standard normal", x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), panels.ACCENT),
    ]
    return [Chart("After whitening", "Whitened coordinate", "Density", series)]


def inversion_figure(model: Model, inversion: Inversion) -> ResultFigure[Inversion]:
    named = {f"View {n}": view for n, view in enumerate(inversion.views, start=1)}
    named["Made ordinary"] = inversion.centre
    start, notice = inversion.start.image.pixels, model.spec.about.notice
    cut = AnatomyMask.of(inversion.start.image)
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
        Panel(name, "difference", start, x, panels.CHANGE, scale=(0, top))
        for name, x in changes.items()
    ]
    series = [
        ranked_line(rank, name, np.arange(len(each.distances)), each.distances)
        for rank, (name, each) in enumerate(named.items())
    ]
    blocks: FigureContent = [
        *titled("Images that would have these latent vectors", model.name, notice),
        Row(with_cut(images, cut), len(images), label="Image"),
        Row(
            [unchanged, *with_cut(differences, cut)], len(images), titles=False, label="Difference"
        ),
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
        f"input moved towards the centre of “{inversion.label}”, with each one's difference from "
        f"the input below. {inversion_note(inversion)} {notice}"
    )
    arrays = {"differences": np.stack(list(changes.values()))}
    arrays["distances"] = np.stack([each.distances for each in named.values()])
    tables, cuts = {"targets": table}, {"differences": cut} if cut else {}
    return ResultFigure("inversion", inversion, blocks, caption.strip(), tables, arrays, cuts=cuts)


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
