"""The main road: image → one forward pass → opinion, latent check and attributions → maps."""

from collections.abc import Sequence
from functools import partial

from uncertainty_core.analysis import placing
from uncertainty_core.analysis.explanation import Findings, Latent, Origin, latents_of
from uncertainty_core.analysis.options import Options
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS
from uncertainty_core.maps.collection import Maps
from uncertainty_core.maps.protocol import MapInputs
from uncertainty_core.maps.uam import NEGLIGIBLE_BELIEF
from uncertainty_core.networks.preprocessing import WHOLE_HEAD, runs_of_one_size
from uncertainty_core.progress import Progress, share_of, silent

LONG_TAIL = 0.1  # what a softmax may leave unmapped without a warning


def explain_fitted(
    model: Model,
    image: Image,
    options: Options,
    background: Sequence[Image] = (),
    progress: Progress = silent,
) -> Findings:
    """Explain ``image``. It, and SHAP's ``background`` if any, are already fitted to the model."""
    return explain_many(model, [image], options, background, progress)[0]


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
        for batch in in_chunks(partial(explain, run), len(run), placing.rows_per_pass(model)):
            results += batch
    return results


def check_request(model: Model, options: Options) -> None:
    """Refuse, before any work, a map that cannot be made or a class that does not exist."""
    for name in (*ALWAYS, *options.shown):
        if obstacle := MAPS[name].obstacle(model, options.method):
            raise InputError(obstacle)
    if options.layer:
        placing.layers_to_read(model, options.layer)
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
        seen, placed = placing.place_locally(model, images, options)
    else:
        seen, placed = placing.place_by_attribution(model, images, options, background, progress)
    check = calibration.check(seen)
    origin = Origin(
        options.model_copy(update={"preset": calibration.settings.preset}),
        tuple(background),
        model.name,
        model.digest,
        model.classes,
        model.spec.about.notice,
        model.spec.softmax is not None,
        calibration.held_out.numpy().copy(),
    )
    before = model.spec.opinions(seen.evidence)
    after = model.spec.opinions(seen.evidence, check.scale[:, None])
    rows = zip(images, placed, before, after, latents_of(check), strict=True)
    return [_findings(model, origin, *row) for row in rows]


def _findings(
    model: Model,
    origin: Origin,
    image: Image,
    placed: placing.Placed,
    opinion: Opinion,
    adjusted: Opinion,
    latent: Latent,
) -> Findings:
    options = origin.options
    kinds = [MAPS[name] for name in options.shown]
    places = placed.places
    if places is None and any(kind.needs_positions for kind in kinds):
        places = placing.place_locally(model, [image], options)[1][0].places
    given = MapInputs(
        model.classes,
        placed.focus,
        opinion,
        options.threshold,
        options.method == "local",
        placed.by_class,
        places,
        {**placed.by_map, **{kind.name: kind.probe(model, image) for kind in kinds if kind.probe}},
    )
    if options.adjusted_maps:
        given = given.under(adjusted, latent.scale)
    maps = Maps.of(given, options.shown)
    # Now and then, a rim of cortex passes for a scalp.
    warnings = [x for x in image.warnings if x != WHOLE_HEAD or latent.unfamiliar is not False]
    warnings += filter(None, [placed.warning])
    if maps.skipped_belief > (LONG_TAIL if origin.is_softmax else NEGLIGIBLE_BELIEF):
        warnings.append(
            f"Only {len(maps.by_class)} of the classes were mapped. The others hold a belief "
            f"of {maps.skipped_belief:.3f}, by which the vacuity map may be too high."
        )
    return Findings(
        label=model.classes[placed.focus.predicted],
        opinion=opinion,
        adjusted=adjusted,
        latent=latent,
        maps=maps,
        image=image,
        residual=placed.residual,
        warnings=tuple(warnings),
        origin=origin,
        ingredients=given,
    )
