"""Explain an image: one forward pass → opinion, OOD scores and attributions → maps."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import torch

from uncertainty_core.analysis.explanation import (
    Findings,
    Options,
    ResultMetadata,
)
from uncertainty_core.analysis.score import in_batches, observations, observe_batch
from uncertainty_core.attribution import method_of
from uncertainty_core.attribution.gradcam import target_layers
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
from uncertainty_core.clear.calibration import Observations, OodScore
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS, Maps
from uncertainty_core.maps.local import NOT_THE_MEAN, LocalOpinions
from uncertainty_core.maps.naming import Naming, name_regions
from uncertainty_core.maps.protocol import MapInputs, TargetClasses
from uncertainty_core.maps.uam import Map, classes_to_map
from uncertainty_core.maps.upsampling import FINER, JointBilateral
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.networks.segmentation import Focus, focused
from uncertainty_core.preprocessing.fitting import WHOLE_HEAD, stack
from uncertainty_core.progress import Progress, Run, directly, share_of, silent

MOST_TYPED = 12  # classes that get a map because somebody typed them


def explain_fitted(
    model: Model,
    image: Image,
    options: Options,
    background: Sequence[Image] = (),
    progress: Progress = silent,
) -> Findings:
    """Explain ``image``. It, and SHAP's ``background`` if any, are already fitted to the model."""
    return explain_many(model, [image], options, background, progress)[0]


def explain_image(
    model: Model,
    image: Image,
    options: Options,
    background: Sequence[Image] = (),
    progress: Progress = silent,
    run: Run = directly,
) -> Findings:
    """The same for images that may not be fitted yet."""
    fitted, *others = (model.spec.preprocessing.fit(x, options.fit) for x in (image, *background))
    return run(explain_fitted, model, fitted, options, others, progress=progress)


def explain_many(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image] = (),
    progress: Progress = silent,
) -> list[Findings]:
    """The same results as ``explain_fitted`` gives one by one, with passes shared among images."""
    check_request(model, options)
    results: list[Findings] = []

    def explain(batch: Sequence[Image]) -> list[Findings]:
        report = share_of(progress, len(results), len(batch), len(images))
        return _explain_batch(model, batch, options, background, report)

    is_alone = "regions" in model.spec.gives and options.method != "local"  # each has its regions
    for found in in_batches(explain, images, 1 if is_alone else model.gradient_batch_size):
        results += found
    return results


def check_request(model: Model, options: Options) -> None:
    """Refuse, before any work, a map that cannot be made or a class that does not exist."""
    for name in (*ALWAYS, *options.shown):
        if obstacle := MAPS[name].obstacle(model, options.method):
            raise InputError(obstacle)
    if options.layer:
        target_layers(model, options.layer)
    named = [model.spec.class_named(x) for x in (options.target, options.versus) if x is not None]
    if len(set(named)) < len(named):
        raise InputError(
            f'target and versus are both "{model.classes[named[0]]}". Choose two different classes.'
        )


def target_map(model: Model, image: Image, options: Options, progress: Progress = silent) -> Map:
    """The belief map of ``options.target`` alone, without the passes for other classes."""
    assert options.target is not None
    index = model.spec.class_named(options.target)
    if options.method == "local":
        return _local_opinions(model, [image])[1][0].belief(index)
    regions: AbstractContextManager[None] = nullcontext()
    if "regions" in model.spec.gives:
        regions = _over_regions(_local_opinions(model, [image])[1][0], index, [])
    with regions, _forward(model, [image], options) as forward:
        (found,) = _attribute(model, forward, [[ClassScore(index)]], options, (), progress)
    return found.maps[0].cpu().float().numpy()


def _explain_batch(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> list[Findings]:
    calibration = model.calibration_if_any(options.preset)
    progress(options.method_title, 0)
    if options.method == "local":
        seen, inputs = _by_local_opinions(model, images, options)
    elif "regions" in model.spec.gives:
        seen, inputs = _by_attribution_to_regions(model, images, options, background, progress)
    else:
        seen, inputs = _by_attribution(model, images, options, background, progress)
    ood = calibration.score(seen)
    chosen = {"preset": calibration.settings.preset, "adjusted_maps": options.adjusts(inputs[0])}
    origin = ResultMetadata(
        options.model_copy(update=chosen),
        tuple(background),
        model.name,
        model.digest,
        model.classes,
        model.spec.about.notice,
        model.spec.readout.note,
        {} if model.ground is None else {model.ground: model.all_clear},
        calibration.held_out.numpy().copy(),
    )
    target = None if options.target is None else model.spec.class_named(options.target)
    adjusted = model.spec.readout.opinions(seen.evidence, ood.scale[:, None], target)
    rows = zip(images, inputs, adjusted, ood.by_image(), strict=True)
    return [_findings(model, origin, *row) for row in rows]


def _findings(
    model: Model,
    origin: ResultMetadata,
    image: Image,
    given: MapInputs,
    adjusted: Opinion,
    latent: OodScore,
) -> Findings:
    options, opinion = origin.options, given.opinion
    kinds = [MAPS[name] for name in options.shown]
    if given.places is None and any(kind.needs_positions for kind in kinds):
        given = replace(
            given, places=replace(_local_opinions(model, [image])[1][0], label=given.focus.target)
        )
    if probed := {kind.name: kind.probe(model, image) for kind in kinds if kind.probe}:
        given = replace(given, measured={**given.measured, **probed})
    if options.adjusted_maps:
        given = given.under(adjusted, latent.scale)
    if given.places:
        given = _named(given, name_regions(replace(given.places, scale=1.0), opinion, latent))
    maps = Maps.of(given, options.shown)
    # Now and then, a rim of cortex passes for a scalp.
    warnings = [x for x in image.warnings if x != WHOLE_HEAD or latent.unfamiliar is not False]
    warnings += filter(None, [given.warning])
    if maps.skipped_belief > model.spec.readout.most_unmapped:
        warnings.append(
            f"Only {len(maps.by_class)} of the classes were mapped. The others hold a belief "
            f"of {maps.skipped_belief:.3f}, by which the vacuity map may be too high."
        )
    return Findings(
        label=model.classes[given.focus.predicted],
        opinion=opinion,
        adjusted=adjusted,
        latent=latent,
        maps=maps,
        image=image,
        residual=given.residual,
        warnings=tuple(warnings),
        origin=origin,
        ingredients=given,
    )


def _named(given: MapInputs, naming: Naming) -> MapInputs:
    """Under local opinions, each class that is named gets its map, after the predicted one."""
    if not given.is_local:
        return replace(given, naming=naming)
    named = (each.index for each in (*naming.plain, *naming.hedged))
    mapped = dict.fromkeys([given.focus.predicted, *named, *given.by_class])
    by_class = {
        k: given.by_class[k] if k in given.by_class else given.local.belief(k) for k in mapped
    }
    return replace(given, naming=naming, by_class=by_class)


def _map_inputs(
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


def _local_opinions(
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
    model: Model, images: Sequence[Image], options: Options
) -> tuple[Observations, list[MapInputs]]:
    layers = list(model.calibration_if_any(options.preset).geometries)
    seen, grids = _local_opinions(model, images, layers)
    warning = NOT_THE_MEAN if model.pooling and not model.pooling.commutes else None
    inputs = []
    for (given, classes), places in zip(_map_inputs(model, seen, options), grids, strict=True):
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
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[MapInputs]]:
    """One forward pass, then the gradients of the believed classes and of each map's target."""
    calibration = model.calibration_if_any(options.preset)
    with _forward(model, images, options, list(calibration.geometries)) as forward:
        seen = observations(model, images, forward.scores, forward.latents)
        if model.spec.architecture.dropout and forward.x.requires_grad:  # which skips its passes
            seen = observe_batch(model, images, list(calibration.geometries))
        rows = list(_map_inputs(model, seen, options))
        return seen, _attributed(model, forward, rows, options, background, progress)


def _by_attribution_to_regions(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> tuple[Observations, list[MapInputs]]:
    """For one image: a pass finds the regions, which then stay put while the pixels change."""
    layers = list(model.calibration_if_any(options.preset).geometries)
    seen, (places,) = _local_opinions(model, images, layers)
    ((given, classes),) = _map_inputs(model, seen, options)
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
