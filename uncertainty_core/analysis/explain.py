"""The main road: image → one forward pass → opinion, latent check and attributions → maps."""

from collections.abc import Sequence
from functools import partial

from uncertainty_core.analysis import attribution
from uncertainty_core.analysis.explanation import (
    Findings,
    OodScore,
    Options,
    ResultMetadata,
    ood_scores_by_image,
)
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS
from uncertainty_core.maps.collection import Maps
from uncertainty_core.maps.protocol import MapInputs
from uncertainty_core.preprocessing.fitting import WHOLE_HEAD, runs_of_one_size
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

    def explain(run: Sequence[Image], rows: slice) -> list[Findings]:
        report = share_of(progress, len(results), len(run[rows]), len(images))
        return _explain_batch(model, run[rows], options, background, report)

    for run in runs_of_one_size(images):
        for batch in in_chunks(partial(explain, run), len(run), attribution.rows_per_pass(model)):
            results += batch
    return results


def check_request(model: Model, options: Options) -> None:
    """Refuse, before any work, a map that cannot be made or a class that does not exist."""
    for name in (*ALWAYS, *options.shown):
        if obstacle := MAPS[name].obstacle(model, options.method):
            raise InputError(obstacle)
    if options.layer:
        attribution.layers_to_read(model, options.layer)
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
    if options.method == "local":
        seen, attributed = attribution.attribute_locally(model, images, options)
    else:
        seen, attributed = attribution.attribute_by_gradients(
            model, images, options, background, progress
        )
    check = calibration.check(seen)
    origin = ResultMetadata(
        options.model_copy(update={"preset": calibration.settings.preset}),
        tuple(background),
        model.name,
        model.digest,
        model.classes,
        model.spec.about.notice,
        model.spec.readout.note,
        {} if model.ground is None else {model.ground: model.all_clear},
        calibration.held_out.numpy().copy(),
    )
    before = model.spec.readout.opinions(seen.evidence)
    after = model.spec.readout.opinions(seen.evidence, check.scale[:, None])
    rows = zip(images, attributed, before, after, ood_scores_by_image(check), strict=True)
    return [_findings(model, origin, *row) for row in rows]


def _findings(
    model: Model,
    origin: ResultMetadata,
    image: Image,
    attributed: attribution.ImageAttribution,
    opinion: Opinion,
    adjusted: Opinion,
    latent: OodScore,
) -> Findings:
    options = origin.options
    kinds = [MAPS[name] for name in options.shown]
    places = attributed.places
    if places is None and any(kind.needs_positions for kind in kinds):
        places = attribution.attribute_locally(model, [image], options)[1][0].places
    given = MapInputs(
        model.classes,
        attributed.focus,
        opinion,
        options.threshold,
        options.method == "local",
        attributed.by_class,
        places,
        {
            **attributed.by_map,
            **{kind.name: kind.probe(model, image) for kind in kinds if kind.probe},
        },
    )
    if options.adjusted_maps:
        given = given.under(adjusted, latent.scale)
    maps = Maps.of(given, options.shown)
    # Now and then, a rim of cortex passes for a scalp.
    warnings = [x for x in image.warnings if x != WHOLE_HEAD or latent.unfamiliar is not False]
    warnings += filter(None, [attributed.warning])
    if maps.skipped_belief > model.spec.readout.most_unmapped:
        warnings.append(
            f"Only {len(maps.by_class)} of the classes were mapped. The others hold a belief "
            f"of {maps.skipped_belief:.3f}, by which the vacuity map may be too high."
        )
    return Findings(
        label=model.classes[attributed.focus.predicted],
        opinion=opinion,
        adjusted=adjusted,
        latent=latent,
        maps=maps,
        image=image,
        residual=attributed.residual,
        warnings=tuple(warnings),
        origin=origin,
        ingredients=given,
    )
