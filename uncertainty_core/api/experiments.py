"""Experiments on one image. Each fits the image to the model first, and changes it only then."""

from collections.abc import Iterable
from typing import Any

from uncertainty_core.analysis.deletion import DeletionRequest
from uncertainty_core.analysis.explanation import Options, Request, distinct_methods
from uncertainty_core.analysis.inversion import InversionRequest
from uncertainty_core.analysis.latent import LatentRequest
from uncertainty_core.analysis.regions import RegionRequest
from uncertainty_core.analysis.sweep import ChangeName, CornerFill, SweepRequest
from uncertainty_core.api.exporting import Experiment, source_of
from uncertainty_core.attribution import AnyMethod, MethodChoice
from uncertainty_core.bundles.model import Model, locked, require_opinions
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.devices import reset_grad_mode
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.blocks import Input
from uncertainty_core.figures.requests import make_figure
from uncertainty_core.inputs.read import ImageSource, read_for_model
from uncertainty_core.preprocessing.fitting import Fit


def sweep(
    model: Model,
    image: ImageSource,
    change: ChangeName = "rotation",
    *,
    span: tuple[float, float] | None = None,
    frames: int = 19,
    method: MethodChoice = "auto",
    other: ImageSource | None = None,
    corners: CornerFill = "auto",
    fit: Fit = "auto",
    seed: int = 0,
) -> Experiment:
    """Explain ``image`` at each step of a growing change. The table has a row per frame.

    Args:
        change: ``"rotation"``, ``"noise"``, ``"blur"``, ``"brightness"``, ``"contrast"``,
            ``"jpeg"``, ``"blend"``, ``"attack"``, or ``"evasion"``, an attack on CLEAR too.
        span: The first and last amount, such as ``(0, 180)`` degrees anticlockwise.
        other: The image to blend towards.
        corners: What a rotation fills them with: the model's ``"fill"`` colour, or a ``"mirror"``
            image. By default, the colour for a model of things on black, and else the mirror.
    """
    options = Options.for_model(require_opinions(model), method, seed=seed)
    request = SweepRequest.of(
        options=options, change=change, span=span, frames=frames, corners=corners
    )
    return _run(request, model, [image] if other is None else [image, other], fit)


def deletion_curves(
    model: Model,
    image: ImageSource,
    methods: MethodChoice | Iterable[MethodChoice] = "auto",
    *,
    fit: Fit = "auto",
    seed: int = 0,
) -> Experiment:
    """Remove pixels in each map's order, and in two controls'. The table has AOPC and AUPC."""
    options = tuple(Options.of(method=name, seed=seed) for name in methods_for(model, methods))
    return _run(DeletionRequest(options=options), model, [image], fit)


def methods_for(model: Model, methods: MethodChoice | Iterable[MethodChoice]) -> list[AnyMethod]:
    given = [methods] if isinstance(methods, str) or callable(methods) else methods
    names = distinct_methods(
        Options.for_model(require_opinions(model), each).method for each in given
    )
    if not names:
        raise InputError('There is no method to test. Pass one, such as "fullgrad".')
    return names


def latent_view(
    model: Model,
    image: ImageSource,
    *,
    layer: str | None = None,
    views: int | None = None,
    percentile: float | None = None,
    delta: float | None = None,
    preset: Preset | None = None,
    fit: Fit = "auto",
) -> Experiment:
    """CLEAR's steps, from raw conflict to adjusted opinion, with the image among the classes.

    Args:
        views, percentile, delta: CLEAR's V, reference and δ, in place of the calibration's own.
    """
    request = LatentRequest.of(
        preset=preset, layer=layer, views=views, percentile=percentile, delta=delta
    )
    return _run(request, model, [image], fit)


def invert_features(
    model: Model,
    image: ImageSource,
    *,
    layer: str | None = None,
    views: int = 2,
    tau: float = 1.0,
    steps: int | None = None,
    preset: Preset | None = None,
    fit: Fit = "auto",
) -> Experiment:
    """Optimise ``image`` towards sampled latent views, and towards the centre of its class."""
    request = InversionRequest.of(preset=preset, layer=layer, views=views, tau=tau, steps=steps)
    return _run(request, model, [image], fit)


def region_map(model: Model, image: ImageSource, *, fit: Fit = "auto") -> Experiment:
    """An opinion for each of 50 to 100 superpixels, kept alone and removed."""
    return _run(RegionRequest(), model, [image], fit)


@reset_grad_mode()
def _run(request: Request[Any], model: Model, images: list[ImageSource], fit: Fit) -> Experiment:
    preprocessing = require_opinions(model).spec.preprocessing
    read = list(map(read_for_model, images))
    inputs = [Input(preprocessing.fit(each, fit)) for each in read]
    figure = make_figure(request, [model], inputs, run=locked)
    return Experiment(figure, tuple(map(source_of, images, read)))
