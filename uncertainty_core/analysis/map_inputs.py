"""What the maps are made from, by each method: local opinions, or attributions."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import torch

from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import observations, observe_batch
from uncertainty_core.attribution import method_of
from uncertainty_core.attribution.protocol import (
    Attribution,
    AttributionJob,
    ClassScore,
    Forward,
    Target,
    differentiable,
    forward_pass,
    linearised_forward,
)
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.local import NOT_THE_MEAN, LocalOpinions
from uncertainty_core.maps.protocol import MapInputs, TargetClasses
from uncertainty_core.maps.uam import Map, classes_to_map
from uncertainty_core.maps.upsampling import FINER, JointBilateral
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.networks.segmentation import Focus, focused
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, silent

MOST_TYPED = 12  # classes that get a map because somebody typed them


def map_inputs(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[MapInputs]]:
    """What CLEAR needs of the fitted ``images``, and what each one's maps need."""
    layers = list(model.calibration_if_any(options.preset).geometries)
    if options.method == "local":
        return _by_local_opinions(model, images, layers, options)
    if "regions" in model.spec.gives:
        return _by_attribution_to_regions(model, images, layers, options, background, progress)
    return _by_attribution(model, images, layers, options, background, progress)


def target_map(model: Model, image: Image, options: Options, progress: Progress = silent) -> Map:
    """The belief map of ``options.target`` alone, without the passes for other classes."""
    assert options.target is not None
    index = model.spec.class_named(options.target)
    if options.method == "local":
        return local_opinions(model, [image])[1][0].belief(index)
    regions: AbstractContextManager[None] = nullcontext()
    if "regions" in model.spec.gives:
        regions = _over_regions(local_opinions(model, [image])[1][0], index, [])
    with regions, _forward(model, [image], options) as forward:
        (found,) = _attribute(model, forward, [[ClassScore(index)]], options, (), progress)
    return found.maps[0].cpu().float().numpy()


def _without_maps(
    model: Model, seen: Observations, options: Options
) -> Iterator[tuple[MapInputs, list[int]]]:
    """For each image, its ``MapInputs`` as yet without maps, and the classes that need one."""
    readout = model.spec.readout
    beliefs = readout.beliefs(seen.evidence)
    named_target, named_versus = (
        None if name is None else model.spec.class_named(name)
        for name in (options.target, options.versus)
    )
    best_two = beliefs.argsort(descending=True, stable=True)[:, :2].tolist()
    mapped = classes_to_map(beliefs, options.threshold, readout.least_mapped)
    rows = zip(readout.opinions(seen.evidence, 1, named_target), best_two, mapped, strict=True)
    for opinion, best, believed in rows:
        target = best[0] if named_target is None else named_target
        # No class is set against itself: a sweep's answer may well become its ``versus``.
        versus = next(k for k in (named_versus, *best) if k is not None and k != target)
        focus, is_local = TargetClasses(best[0], target, versus), options.method == "local"
        given = MapInputs(
            model.classes, focus, opinion, options.threshold, is_local, readout.has_rivals
        )
        typed = range(len(model.classes))[:MOST_TYPED] if "words" in model.spec.gives else ()
        yield given, list(dict.fromkeys([*believed, target, *(typed if is_local else ())]))


def local_opinions(
    model: Model, images: Sequence[Image], layers: Sequence[str] = ()
) -> tuple[Observations, list[LocalOpinions]]:
    """One forward pass, in which each position joins the batch where the network pools."""
    x, network = model.network_input(stack(images)), model.fast_network(layers)
    with differentiable(network), torch.no_grad(), capture_layers(network, layers) as latents:
        scores, by_position, scales = model.positions(network, x)
    seen = observations(model, images, scores, {k: v[: len(x)] for k, v in latents.items()})
    if layers and model.pooling and model.pooling.own_values:  # CLEAR knows the true last block
        seen = observe_batch(model, images, layers)
    evidence = model.evidence(by_position, at_positions=True).float()
    places = [
        LocalOpinions(
            x.clone(), images[0].size, model.ground, model.things, readout=model.spec.readout
        )
        for x in evidence
    ]
    if scales is None:
        return seen, places
    grid = evidence.shape[1], evidence.shape[2]
    is_coarse = 2 * FINER * grid[0] <= images[0].size[0]
    return seen, [
        replace(each, clear=own, upsample=JointBilateral(x.pixels, grid) if is_coarse else None)
        for each, own, x in zip(places, scales.cpu().float(), images, strict=True)
    ]


def _by_local_opinions(
    model: Model, images: Sequence[Image], layers: Sequence[str], options: Options
) -> tuple[Observations, list[MapInputs]]:
    seen, grids = local_opinions(model, images, layers)
    warning = NOT_THE_MEAN if model.pooling and not model.pooling.commutes else None
    inputs = []
    for (given, classes), places in zip(_without_maps(model, seen, options), grids, strict=True):
        by_class = {index: places.belief(index) for index in classes}
        inputs.append(
            replace(
                given,
                by_class=by_class,
                places=replace(places, label=given.focus.target),
                warning=warning,
            )
        )
    return seen, inputs


def _by_attribution(
    model: Model,
    images: Sequence[Image],
    layers: Sequence[str],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[MapInputs]]:
    """One forward pass, then the gradients of the believed classes and of each map's target."""
    with _forward(model, images, options, layers) as forward:
        seen = observations(model, images, forward.scores, forward.latents)
        if model.spec.architecture.dropout and forward.x.requires_grad:  # which skips its passes
            seen = observe_batch(model, images, layers)
        rows = list(_without_maps(model, seen, options))
        return seen, _attributed(model, forward, rows, options, background, progress)


def _by_attribution_to_regions(
    model: Model,
    images: Sequence[Image],
    layers: Sequence[str],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[MapInputs]]:
    """For one image: a pass finds the regions, which then stay put while the pixels change."""
    seen, (places,) = local_opinions(model, images, layers)
    ((given, classes),) = _without_maps(model, seen, options)
    focus, row = given.focus, (replace(given, places=places), classes)
    apart = [focus.target, focus.versus] if focus.target != focus.predicted else []
    regions = _over_regions(places, focus.predicted, apart)
    with regions, _forward(model, images, options, layers) as forward:
        return seen, _attributed(model, forward, [row], options, background, progress)


def _over_regions(
    places: LocalOpinions, main: int, apart: Sequence[int]
) -> AbstractContextManager[None]:
    """Scores are means over the ``main`` class's region; those ``apart``, over their first's."""
    weights = places.region(main).expand_as(places.unscaled).clone()
    if apart:
        weights[..., apart] = places.region(apart[0])
    return focused(Focus(weights=weights, unrefined=True))


def _attributed(
    model: Model,
    forward: Forward,
    rows: Sequence[tuple[MapInputs, list[int]]],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> list[MapInputs]:
    calibration = model.calibration_if_any(options.preset)
    makers = {name: make for name in options.shown if (make := MAPS[name].target)}
    targets = [
        [*map(ClassScore, classes), *(make(x.focus, calibration) for make in makers.values())]
        for x, classes in rows
    ]
    attributions = _attribute(model, forward, targets, options, background, progress)
    inputs = []
    for (given, classes), found in zip(rows, attributions, strict=True):
        maps = found.maps.cpu().float().numpy()
        by_class = dict(zip(classes, maps, strict=False))
        measured = dict(zip(makers, maps[len(classes) :], strict=True))
        given = replace(given, residual=found.residual, warning=found.warning)
        inputs.append(replace(given, by_class=by_class, measured=measured))
    return inputs


@contextmanager
def _forward(
    model: Model, images: Sequence[Image], options: Options, layers: Sequence[str] = ()
) -> Iterator[Forward]:
    method = method_of(options.method)
    network = model.module if method.reads_layers else model.fast_network(layers)
    run = linearised_forward if method.linearised else torch.no_grad()(forward_pass)
    with differentiable(network):
        yield run(network, model.network_input(stack(images)), layers)


def _attribute(
    model: Model,
    forward: Forward,
    targets: Sequence[Sequence[Target]],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> list[Attribution]:
    method = method_of(options.method)
    assert method.attribute
    settings = options.layer, options.steps, options.samples, options.seed
    tick = partial(progress, method.title)
    return method.attribute(AttributionJob(model, forward, targets, background, *settings, tick))
