"""The model's passes behind an explanation: local opinions, or an attribution method's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.analysis.observe import observations
from uncertainty_core.analysis.options import Options
from uncertainty_core.attribution import METHODS
from uncertainty_core.attribution.forward import Forward, differentiable, run_forward
from uncertainty_core.attribution.protocol import Request, Tick
from uncertainty_core.attribution.targets import ClassScore, Outputs, Target
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.local import NOT_THE_MEAN, LocalOpinions, smoothed
from uncertainty_core.maps.protocol import Focus
from uncertainty_core.maps.uam import Map, classes_to_map
from uncertainty_core.networks.layers import tapped
from uncertainty_core.networks.lesion import LesionNetwork, pooled
from uncertainty_core.networks.positions import scores_by_position
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress

GRAPH_COST = 8  # an image with its graph and gradients takes the room of this many without
LEAST_SOFTMAX_BELIEF = 0.01


@dataclass(frozen=True, eq=False)
class Placed:
    """Where one image's opinion lies. ``by_map`` has the attributions of the maps' own targets."""

    focus: Focus
    by_class: Mapping[int, Map]
    places: LocalOpinions | None = None
    by_map: Mapping[str, Map] = field(default_factory=dict)
    residual: float | None = None
    warning: str | None = None


def rows_per_pass(model: Model) -> int:
    """How many images, or classes of one image, may share a pass with gradients."""
    # Only in a plain convolutional network is every layer sure to keep the images apart by row.
    source, rows = model.spec.architecture.source, model.batch_size // GRAPH_COST
    plain = rows > 1 and (source == "doubtmap" or (source != "factory" and model.outline.stages))
    return rows if plain else 1


def place_locally(
    model: Model, images: Sequence[Image], options: Options
) -> tuple[Observations, list[Placed]]:
    """One forward pass, in which each position joins the images where the network pools."""
    layers, x = (
        list(model.calibration(options.preset).geometries),
        model.network_input(stack(images)),
    )
    with differentiable(model.network), torch.no_grad(), tapped(model.network, layers) as latents:
        scores, by_position = _positions(model, x)
    seen = observations(model, images, scores, {k: v[: len(x)] for k, v in latents.items()})
    evidence = model.evidence(by_position, at_positions=True).float()
    placed, ground = [], 0 if model.finds_lesions else None
    rankings, subjects = seen.evidence.argsort(descending=True), _subjects(model, seen, options)
    for grid, ranking, (focus, classes) in zip(evidence, rankings, subjects, strict=True):
        places = LocalOpinions(grid.clone(), images[0].size, ranking.tolist(), ground=ground)
        mapped = dict.fromkeys([focus.predicted, *places.holders, *classes])
        by_class = {index: places.belief(index) for index in mapped}
        warning = NOT_THE_MEAN if model.pooling and not model.pooling.commutes else None
        placed.append(Placed(focus, by_class, places, warning=warning))
    return seen, placed


def place_by_attribution(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[Placed]]:
    """One forward pass, then the gradients of the believed classes and of each map's target."""
    calibration, method = model.calibration(options.preset), METHODS[options.method]
    assert method.attribute
    makers = {name: make for name in options.shown if (make := MAPS[name].target)}

    def network(batch: Tensor) -> Outputs:
        with tapped(model.network, list(calibration.geometries)) as latents:
            return Outputs(model.network(batch), latents)

    with differentiable(model.network):
        forward = run_forward(network, model.network_input(stack(images)))
        seen = observations(model, images, forward.outputs.scores, forward.outputs.latents)
        subjects = _subjects(model, seen, options)
        targets = [
            [*map(ClassScore, classes), *(make(focus, calibration) for make in makers.values())]
            for focus, classes in subjects
        ]
        tick = partial(progress, method.title)
        attributions = method.attribute(
            _request(model, forward, targets, options, background, tick)
        )

    placed = []
    for (focus, classes), found in zip(subjects, attributions, strict=True):
        maps = found.maps.cpu().float().numpy()
        by_class = dict(zip(classes, maps, strict=False))
        by_map = dict(zip(makers, maps[len(classes) :], strict=True))
        placed.append(Placed(focus, by_class, None, by_map, found.residual, found.warning))
    return seen, placed


def _positions(model: Model, x: Tensor) -> tuple[Tensor, Tensor]:
    """The images' ``(N, K)`` scores, and their positions' ``(N, h, w, K)``."""
    if isinstance(model.network, LesionNetwork):
        by_position = model.network.positions(x)
        return pooled(by_position), by_position
    assert model.pooling
    scores, by_position = scores_by_position(model.network, model.pooling, x)
    return scores, smoothed(by_position)


def _subjects(model: Model, seen: Observations, options: Options) -> list[tuple[Focus, list[int]]]:
    """For each image, the classes that were asked about, and all that need a map."""
    beliefs, least = belief(seen.evidence), LEAST_SOFTMAX_BELIEF if model.spec.softmax else 0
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
        subjects.append((Focus(best[0], target, versus), list(dict.fromkeys([*believed, target]))))
    return subjects


def _request(
    model: Model,
    forward: Forward,
    targets: Sequence[Sequence[Target]],
    options: Options,
    background: Sequence[Image],
    tick: Tick,
) -> Request:
    size = forward.x.shape[2:]

    def background_inputs() -> Tensor:
        pictures = [stack([each]) for each in background] or [model.background / 255]
        sized = [functional.interpolate(each, size, mode="bilinear") for each in pictures]
        return model.network_input(torch.cat(sized))

    def last_stage() -> nn.Module | None:
        stages = model.outline.stages
        return model.network.get_submodule(stages[-1]) if stages else None

    return Request(
        forward,
        targets,
        baseline=model.network_input(model.spec.preprocessing.blank(size)),
        background=background_inputs,
        last_stage=last_stage,
        arranged=model.arranged,
        batch_size=max(1, model.batch_size // 2),
        rows_per_pass=rows_per_pass(model),
        steps=options.steps,
        samples=options.samples,
        seed=options.seed,
        tick=tick,
    )
