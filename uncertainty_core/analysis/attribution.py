"""The model's passes behind an explanation: local opinions, or an attribution method's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import observations, observe_batch
from uncertainty_core.attribution import method_of
from uncertainty_core.attribution.protocol import (
    AttributionJob,
    ClassScore,
    Forward,
    Method,
    Target,
    Tick,
    differentiable,
    linearised_forward,
    plain_forward,
)
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import batch_size
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.errors import InputError, some
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.local import NOT_THE_MEAN, LocalOpinions
from uncertainty_core.maps.protocol import TargetClasses
from uncertainty_core.maps.uam import Map, classes_to_map
from uncertainty_core.networks.layers import capture_layers, full_name, layer_name
from uncertainty_core.networks.layouts import Layout
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, silent

GRAPH_COST = 8  # an image with its graph and gradients takes the room of this many without


@dataclass(frozen=True, eq=False)
class ImageAttribution:
    """Where one image's opinion lies. ``by_map`` has the attributions of the maps' own targets."""

    focus: TargetClasses
    by_class: Mapping[int, Map]
    places: LocalOpinions | None = None
    by_map: Mapping[str, Map] = field(default_factory=dict)
    residual: float | None = None
    warning: str | None = None


def rows_per_pass(model: Model) -> int:
    """How many images, or classes of one image, may share a pass with gradients."""
    height, width = model.spec.preprocessing.size
    rows = batch_size((GRAPH_COST * height, width), model.device)
    is_ours = model.spec.architecture.source == "doubtmap"
    return rows if rows > 1 and (is_ours or model.survey.keeps_rows) else 1


def layers_to_read(model: Model, named: str | None) -> dict[str, Layout]:
    """The layer that was ``named`` for Grad-CAM; or else those to try, the last one first."""
    layouts = model.survey.layouts
    layers = [full_name(model.module, named)] if named else model.survey.last[::-1]
    if not layers:
        raise InputError(
            "Grad-CAM needs a layer with a place for each part of the image, and none was found "
            'in this network. Use Integrated Gradients (method "ig").'
        )
    if layers[0] not in layouts:
        usual = map(layer_name, model.survey.stages or model.survey.last)
        raise InputError(
            f'The layer "{named}" does not run exactly once, or its output cannot be laid on the '
            f"image. Choose another, such as {some(usual)}."
        )
    return {layer: layouts[layer] for layer in layers}


def attribute_locally(
    model: Model, images: Sequence[Image], options: Options
) -> tuple[Observations, list[ImageAttribution]]:
    """One forward pass, in which each position joins the images where the network pools."""
    layers = list(model.calibration_if_any(options.preset).geometries)
    x, network = model.network_input(stack(images)), model.fast_network(layers)
    with differentiable(network), torch.no_grad(), capture_layers(network, layers) as latents:
        scores, by_position = model.positions(network, x)
    seen = observations(model, images, scores, {k: v[: len(x)] for k, v in latents.items()})
    if layers and model.pooling and model.pooling.own_values:  # CLEAR knows the true last block
        seen = observe_batch(model, images, layers)
    evidence = model.evidence(by_position, at_positions=True).float()
    attributed = []
    rankings, subjects = seen.evidence.argsort(descending=True), _subjects(model, seen, options)
    for grid, ranking, (focus, classes) in zip(evidence, rankings, subjects, strict=True):
        places = LocalOpinions(grid.clone(), images[0].size, ranking.tolist(), ground=model.ground)
        mapped = dict.fromkeys([focus.predicted, *places.holders, *classes])
        by_class = {index: places.belief(index) for index in mapped}
        warning = NOT_THE_MEAN if model.pooling and not model.pooling.commutes else None
        attributed.append(ImageAttribution(focus, by_class, places, warning=warning))
    return seen, attributed


def attribute_by_gradients(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[ImageAttribution]]:
    """One forward pass, then the gradients of the believed classes and of each map's target."""
    calibration, method = model.calibration_if_any(options.preset), method_of(options.method)
    assert method.attribute
    makers = {name: make for name in options.shown if (make := MAPS[name].target)}
    with _forward(model, method, images, list(calibration.geometries)) as forward:
        seen = observations(model, images, forward.outputs.scores, forward.outputs.latents)
        subjects = _subjects(model, seen, options)
        targets = [
            [*map(ClassScore, classes), *(make(focus, calibration) for make in makers.values())]
            for focus, classes in subjects
        ]
        tick = partial(progress, method.title)
        attributions = method.attribute(_job(model, forward, targets, options, background, tick))

    attributed = []
    for (focus, classes), found in zip(subjects, attributions, strict=True):
        maps = found.maps.cpu().float().numpy()
        by_class = dict(zip(classes, maps, strict=False))
        by_map = dict(zip(makers, maps[len(classes) :], strict=True))
        attributed.append(
            ImageAttribution(focus, by_class, None, by_map, found.residual, found.warning)
        )
    return seen, attributed


def target_map(model: Model, image: Image, options: Options, progress: Progress = silent) -> Map:
    """The belief map of ``options.target`` alone, without the passes for other classes."""
    assert options.target is not None
    index, method = model.spec.class_named(options.target), method_of(options.method)
    if method.attribute is None:
        return attribute_locally(model, [image], options)[1][0].by_class[index]
    with _forward(model, method, [image], []) as forward:
        tick = partial(progress, method.title)
        found = method.attribute(_job(model, forward, [[ClassScore(index)]], options, (), tick))
    return found[0].maps[0].cpu().float().numpy()


@contextmanager
def _forward(
    model: Model, method: Method, images: Sequence[Image], layers: Sequence[str]
) -> Iterator[Forward]:
    network = model.module if method.reads_layers else model.fast_network(layers)
    run = linearised_forward if method.linearised else plain_forward
    with differentiable(network):
        yield run(network, model.network_input(stack(images)), layers)


def _subjects(
    model: Model, seen: Observations, options: Options
) -> list[tuple[TargetClasses, list[int]]]:
    """For each image, the classes that were asked about, and all that need a map."""
    beliefs, least = belief(seen.evidence), model.spec.readout.least_mapped
    named_target, named_versus = (
        None if name is None else model.spec.class_named(name)
        for name in (options.target, options.versus)
    )
    best_two = beliefs.argsort(descending=True, stable=True)[:, :2].tolist()
    subjects = []
    for best, believed in zip(
        best_two, classes_to_map(beliefs, options.threshold, least), strict=True
    ):
        target = best[0] if named_target is None else named_target
        # No class is set against itself: a sweep's answer may well become its ``versus``.
        versus = next(index for index in (named_versus, *best) if index not in (None, target))
        assert versus is not None
        subjects.append(
            (TargetClasses(best[0], target, versus), list(dict.fromkeys([*believed, target])))
        )
    return subjects


def _job(
    model: Model,
    forward: Forward,
    targets: Sequence[Sequence[Target]],
    options: Options,
    background: Sequence[Image],
    tick: Tick,
) -> AttributionJob:
    size = forward.x.shape[2:]

    def background_inputs() -> Tensor:
        pictures = [stack([each]) for each in background] or [model.background / 255]
        sized = [functional.interpolate(each, size, mode="bilinear") for each in pictures]
        return model.network_input(torch.cat(sized))

    return AttributionJob(
        forward,
        targets,
        baseline=model.network_input(model.spec.preprocessing.blank(size)),
        background=background_inputs,
        layers=partial(layers_to_read, model, options.layer),
        arranged=model.arranged,
        batch_size=model.batch_size,
        rows_per_pass=rows_per_pass(model),
        steps=options.steps,
        samples=options.samples,
        seed=options.seed,
        tick=tick,
    )
