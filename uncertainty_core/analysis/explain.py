"""Explain an image: one forward pass → opinion, OOD scores and attributions → maps."""

from collections.abc import Sequence
from dataclasses import replace

from uncertainty_core.analysis.explanation import Findings, Options, ResultMetadata
from uncertainty_core.analysis.map_inputs import local_opinions, map_inputs
from uncertainty_core.analysis.score import in_batches
from uncertainty_core.attribution.gradcam import target_layers
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import OodScore
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS, Maps
from uncertainty_core.maps.naming import Naming, name_regions
from uncertainty_core.maps.protocol import MapInputs
from uncertainty_core.preprocessing.fitting import WHOLE_HEAD
from uncertainty_core.progress import Progress, Run, directly, share_of, silent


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


def _explain_batch(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> list[Findings]:
    calibration = model.calibration_if_any(options.preset)
    progress(options.method_title, 0)
    seen, inputs = map_inputs(model, images, options, background, progress)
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
            given, places=replace(local_opinions(model, [image])[1][0], label=given.focus.target)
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
