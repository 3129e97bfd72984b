"""One model from one split: head, weights, calibration."""

from dataclasses import replace

import torch

from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance, Spec
from uncertainty_core.clear.calibration import Settings
from uncertainty_core.networks.architecture import build_network
from uncertainty_core.training.backbone import Backbone
from uncertainty_core.training.background import background_centres
from uncertainty_core.training.calibrate import calibrate
from uncertainty_core.training.pictures import decode_pictures
from uncertainty_core.training.run import TrainingRun
from uncertainty_core.training.split import Parts
from uncertainty_core.training.weights import fit_weights, with_schedule


def build_model(backbone: Backbone, parts: Parts, run: TrainingRun) -> Model:
    """Train on ``parts.train`` and calibrate on ``parts.calibration``. Uses up the backbone."""
    classes, preprocessing = parts.train.classes, backbone.preprocessing
    recipe = with_schedule(
        backbone.recipe, len(parts.train), backbone.classifier, backbone.pretrained
    )
    torch.manual_seed(recipe.seed)
    network = build_network(backbone.classifier, backbone.architecture, preprocessing, len(classes))
    pictures = decode_pictures(parts.train, classes, preprocessing, run.progress)
    unlisted = {"about", "rename", "evidence_weight"}  # the last is regression's alone
    options = recipe.model_dump(mode="json", exclude=unlisted, exclude_none=True)
    spec = Spec(
        classes=classes,
        aliases=recipe.rename,
        architecture=backbone.architecture,
        preprocessing=preprocessing,
        activation=recipe.activation,
        about=recipe.about.model_copy(update={"data": recipe.about.data or parts.train.name}),
        provenance=Provenance(split=parts.describe(), recipe=options),
    )
    background = background_centres(pictures, recipe.seed)
    untrained = Model(parts.train.name, spec, network.to(run.device), {}, background)

    training = recipe.model_dump_json(exclude={"about", "presets", "layers", "folds"})
    run = run.on([training, pictures.digest, untrained.weights_digest])
    fit_weights(untrained, pictures, recipe, run)
    return calibrate(
        replace(untrained),
        parts.calibration,
        trained_on=parts.train,
        settings=[Settings(preset=preset) for preset in recipe.presets],
        layers=recipe.layers,
        seed=recipe.seed,
        progress=run.progress,
    )
