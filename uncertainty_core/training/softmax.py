"""Read an ordinary softmax classifier as evidence. Its head stays as it is."""

from collections.abc import Mapping, Sequence

import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.observe import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance, Spec
from uncertainty_core.clear.calibration import Settings
from uncertainty_core.evidence import softmax
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.maps.local import smoothed
from uncertainty_core.networks.architecture import build_network
from uncertainty_core.networks.positions import scores_by_position
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.backbone import Backbone
from uncertainty_core.training.background import background_of
from uncertainty_core.training.calibrate import calibrate
from uncertainty_core.training.calibrate_local import calibrate_local
from uncertainty_core.training.split import Parts

POSITIONS_PER_IMAGE = 64


def read_as_evidence(
    backbone: Backbone,
    classes: Sequence[str],
    aliases: Mapping[str, str],
    parts: Parts,
    device: torch.device,
    progress: Progress,
) -> Model:
    """Fit the reading and CLEAR on ``parts.calibration``. ``parts.train`` adds to the clusters."""
    recipe, preprocessing = backbone.recipe, backbone.preprocessing
    spec = Spec(
        classes=tuple(classes),
        aliases=dict(aliases),
        architecture=backbone.architecture,
        preprocessing=preprocessing,
        activation="exp",
        about=recipe.about,
        provenance=Provenance(
            split=parts.describe(),
            recipe=recipe.model_dump(mode="json", exclude={"about"}, exclude_unset=True),
        ),
    )
    network = build_network(backbone.classifier, backbone.architecture, preprocessing, len(classes))
    background = background_of(parts.calibration, preprocessing, recipe.seed, progress)
    model = Model(parts.train.name, spec, network.to(device), {}, background)
    model = calibrate(
        with_reading(model, parts.calibration, use_labels=True, progress=progress),
        parts.calibration,
        trained_on=parts.train,
        settings=[Settings()],
        layers=recipe.layers,
        seed=recipe.seed,
        progress=progress,
    )
    return calibrate_local(model, parts.calibration, parts.train, recipe.seed, progress)


@torch.no_grad()
def with_reading(
    model: Model,
    ordinary: Dataset,
    *,
    use_labels: bool,
    are_samples: bool = False,
    progress: Progress = silent,
) -> Model:
    """``model`` with its scales of evidence set by ``ordinary`` images."""
    wholes: list[torch.Tensor] = []
    places, generator = [], torch.Generator().manual_seed(0)
    for batch in fitted_batches(model, (item.read() for item in ordinary.items)):
        progress("Reading logits", sum(map(len, wholes)) / len(ordinary))
        x = model.network_input(stack(batch))
        if model.pooling:
            whole, grid = scores_by_position(model.module, model.pooling, x)
            rows = smoothed(grid, model.pooling).flatten(0, 2).cpu()
        else:
            whole = rows = model.module(x).cpu()
        wholes.append(whole.cpu())
        places.append(
            rows[torch.randperm(len(rows), generator=generator)[: POSITIONS_PER_IMAGE * len(x)]]
        )
    model.evidence(torch.cat(wholes))  # refuses NaN
    labels = torch.from_numpy(true_classes(model.spec, ordinary)) if use_labels else None
    sharpness = softmax.TOKEN_SHARPNESS if model.pooling and model.pooling.own_values else 1.0
    # Only a feature map has background: a token knows of the whole image.
    is_map = model.pooling and model.pooling.layout.startswith("channels")
    share = softmax.SAMPLES_BACKGROUND_SHARE if are_samples and is_map else softmax.BACKGROUND_SHARE
    reading = softmax.SoftmaxReading.fit(
        torch.cat(wholes), labels, torch.cat(places), sharpness, share
    )
    return model.with_spec(softmax=reading)
