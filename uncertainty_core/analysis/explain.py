"""The main road: image → one forward pass → opinion, latent check and attributions → maps."""

from collections.abc import Sequence

from torch import Tensor, nn

from uncertainty_core.analysis.explanation import Findings, Latent, Options, Origin
from uncertainty_core.analysis.observe import observations
from uncertainty_core.attribution import METHODS
from uncertainty_core.attribution.forward import differentiable, run_forward
from uncertainty_core.attribution.protocol import Request
from uncertainty_core.bundles.model import Model
from uncertainty_core.evidence.opinion import Opinion, belief
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.uncertainty import NEGLIGIBLE_BELIEF, Maps, classes_to_map
from uncertainty_core.networks.layers import tapped
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress, silent


def explain_fitted(
    model: Model,
    image: Image,
    options: Options,
    background: Sequence[Image] = (),
    progress: Progress = silent,
) -> Findings:
    """Explain ``image``. It, and SHAP's ``background`` if any, are already fitted to the model."""
    calibration, method = model.calibration(options.preset), METHODS[options.method]

    def background_inputs() -> Tensor:
        return model.network_input(stack(background) if background else model.background / 255)

    def last_stage() -> nn.Module | None:
        stages = model.outline.stages
        return model.network.get_submodule(stages[-1]) if stages else None

    progress(method.title, 0)
    with differentiable(model.network):
        with tapped(model.network, list(calibration.geometries)) as latents:
            forward = run_forward(model.network, model.network_input(stack([image])))
        seen = observations(model, [image], forward.scores, latents)
        evidence, check = seen.evidence[0], calibration.check(seen)
        classes = classes_to_map(belief(evidence), options.threshold)
        request = Request(
            forward,
            classes,
            baseline=model.network_input(model.spec.preprocessing.blank()),
            background=background_inputs,
            last_stage=last_stage,
            steps=options.steps,
            samples=options.samples,
            seed=options.seed,
            tick=lambda done: progress(method.title, done),
        )
        attribution = method.attribute(request)

    opinion, adjusted = (
        Opinion.from_evidence(evidence),
        Opinion.from_evidence(evidence * check.scale),
    )
    by_class = dict(zip(classes, attribution.maps.cpu().float().numpy(), strict=True))
    weights = (adjusted if options.adjusted_maps else opinion).belief
    maps = Maps.combine(by_class, weights, options.threshold)
    warnings = [attribution.warning] if attribution.warning else []
    if maps.skipped_belief > NEGLIGIBLE_BELIEF:
        warnings.append(
            f"Only the {len(classes)} most believed classes were mapped. The others hold a belief "
            f"of {maps.skipped_belief:.3f}, by which the vacuity map may be too high."
        )
    findings = {name: values.item() for name, values in vars(check).items()}
    origin = Origin(
        options.model_copy(update={"preset": calibration.settings.preset}),
        tuple(each.digest for each in background),
        model.name,
        model.digest,
        model.classes,
        model.spec.about.notice,
        calibration.held_out.numpy().copy(),
    )
    return Findings(
        label=model.classes[classes[0]],
        opinion=opinion,
        adjusted=adjusted,
        latent=Latent(**findings, unfamiliar=bool(check.unfamiliar)),
        maps=maps,
        image=image,
        residual=attribution.residual,
        warnings=tuple(warnings),
        origin=origin,
    )
