"""The main road: image → one forward pass → opinion, latent check and attributions → maps."""

from collections.abc import Sequence
from itertools import chain

from torch import Tensor, nn

from uncertainty_core.analysis.explanation import Findings, Latent, Options, Origin, latents_of
from uncertainty_core.analysis.observe import observations
from uncertainty_core.attribution import METHODS
from uncertainty_core.attribution.forward import differentiable, run_forward
from uncertainty_core.attribution.protocol import Attribution, Request
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.evidence.opinion import Opinion, belief, opinions
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.uncertainty import NEGLIGIBLE_BELIEF, Maps, classes_to_map
from uncertainty_core.networks.layers import tapped
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress, share_of, silent

GRAPH_COST = 8  # an image with its graph and gradients takes the room of this many without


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

    def explain(rows: slice) -> list[Findings]:
        report = share_of(progress, rows.start, len(images[rows]), len(images))
        return _explain_batch(model, images[rows], options, background, report)

    return list(chain.from_iterable(in_chunks(explain, len(images), rows_per_pass(model))))


def rows_per_pass(model: Model) -> int:
    """How many images, or classes of one image, may share a pass with gradients."""
    # Only in a plain convolutional network is every layer sure to keep the images apart by row.
    source, rows = model.spec.architecture.source, model.batch_size // GRAPH_COST
    plain = rows > 1 and (source == "doubtmap" or (source != "factory" and model.outline.stages))
    return rows if plain else 1


def _explain_batch(
    model: Model,
    images: Sequence[Image],
    options: Options,
    background: Sequence[Image],
    progress: Progress,
) -> list[Findings]:
    calibration, method = model.calibration(options.preset), METHODS[options.method]

    def background_inputs() -> Tensor:
        return model.network_input(stack(background) if background else model.background / 255)

    def last_stage() -> nn.Module | None:
        stages = model.outline.stages
        return model.network.get_submodule(stages[-1]) if stages else None

    progress(method.title, 0)
    with differentiable(model.network):
        with tapped(model.network, list(calibration.geometries)) as latents:
            forward = run_forward(model.network, model.network_input(stack(images)))
        seen = observations(model, images, forward.scores, latents)
        request = Request(
            forward,
            classes_to_map(belief(seen.evidence), options.threshold),
            baseline=model.network_input(model.spec.preprocessing.blank()),
            background=background_inputs,
            last_stage=last_stage,
            arranged=model.arranged,
            batch_size=max(1, model.batch_size // 2),
            rows_per_pass=rows_per_pass(model),
            steps=options.steps,
            samples=options.samples,
            seed=options.seed,
            tick=lambda done: progress(method.title, done),
        )
        attributions = method.attribute(request)

    check = calibration.check(seen)
    origin = Origin(
        options.model_copy(update={"preset": calibration.settings.preset}),
        tuple(background),
        model.name,
        model.digest,
        model.classes,
        model.spec.about.notice,
        calibration.held_out.numpy().copy(),
    )
    columns = (
        images,
        request.classes,
        attributions,
        opinions(seen.evidence),
        opinions(seen.evidence * check.scale[:, None]),
        latents_of(check),
    )
    return [_findings(origin, *row) for row in zip(*columns, strict=True)]


def _findings(
    origin: Origin,
    image: Image,
    classes: Sequence[int],
    attribution: Attribution,
    opinion: Opinion,
    adjusted: Opinion,
    latent: Latent,
) -> Findings:
    by_class = dict(zip(classes, attribution.maps.cpu().float().numpy(), strict=True))
    weights = (adjusted if origin.options.adjusted_maps else opinion).belief
    maps = Maps.combine(by_class, weights, origin.options.threshold)
    warnings = [*image.warnings, *filter(None, [attribution.warning])]
    if maps.skipped_belief > NEGLIGIBLE_BELIEF:
        warnings.append(
            f"Only the {len(classes)} most believed classes were mapped. The others hold a belief "
            f"of {maps.skipped_belief:.3f}, by which the vacuity map may be too high."
        )
    return Findings(
        label=origin.classes[classes[0]],
        opinion=opinion,
        adjusted=adjusted,
        latent=latent,
        maps=maps,
        image=image,
        residual=attribution.residual,
        warnings=tuple(warnings),
        origin=origin,
    )
