"""Make a model from a pretrained softmax classifier, whose head stays as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.observe import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance, Spec
from uncertainty_core.clear.calibration import Settings
from uncertainty_core.evidence.softmax import SoftmaxReading
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.maps.local import smoothed
from uncertainty_core.networks.architecture import build_network
from uncertainty_core.networks.positions import scores_by_position
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress
from uncertainty_core.training.backbone import Backbone
from uncertainty_core.training.background import background_centres
from uncertainty_core.training.calibrate import calibrate
from uncertainty_core.training.calibrate_local import calibrate_local
from uncertainty_core.training.pictures import decode_pictures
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
    square = preprocessing.model_copy(update={"proportional": False})
    pictures = decode_pictures(parts.calibration, parts.calibration.classes, square, progress)
    background = background_centres(pictures, recipe.seed)
    model = Model(parts.train.name, spec, network.to(device), {}, background)
    reading = _fit_reading(model, parts.calibration, progress)
    model = calibrate(
        replace(model, spec=spec.model_copy(update={"softmax": reading})),
        parts.calibration,
        trained_on=parts.train,
        settings=[Settings()],
        layers=recipe.layers,
        seed=recipe.seed,
        progress=progress,
    )
    return calibrate_local(model, parts.calibration, parts.train, recipe.seed, progress)


@torch.no_grad()
def _fit_reading(model: Model, data: Dataset, progress: Progress) -> SoftmaxReading:
    assert model.pooling
    wholes: list[torch.Tensor] = []
    places, generator = [], torch.Generator().manual_seed(0)
    for batch in fitted_batches(model, (item.read() for item in data.items)):
        progress("Reading logits", sum(map(len, wholes)) / len(data))
        x = model.network_input(stack(batch))
        whole, grid = scores_by_position(model.network, model.pooling, x)
        rows = smoothed(grid).flatten(0, 2).cpu()
        wholes.append(whole.cpu())
        places.append(
            rows[torch.randperm(len(rows), generator=generator)[: POSITIONS_PER_IMAGE * len(x)]]
        )
    labels = torch.from_numpy(true_classes(model.spec, data))
    return SoftmaxReading.fit(torch.cat(wholes), labels, torch.cat(places))
