"""Make the imagenet model, and write the test photos that it is measured on into a folder.

python recipes/imagenet.py IMAGENET BUNDLE KEPT_APART [FOREIGN...]

Every second test photo calibrates the model. The others are kept apart for its figures.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from uncertainty_core.analysis.measure import count_of
from uncertainty_core.bundles.architecture import build_classifier, build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance, Spec
from uncertainty_core.cli.console import progress_display
from uncertainty_core.cli.training import save
from uncertainty_core.devices import choose_device
from uncertainty_core.hub.class_names import imagenet_names
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.classification.measures import assess
from uncertainty_core.tasks.classification.recalibrate import fit_softmax_readout
from uncertainty_core.training.backbone import Backbone, choose_backbone
from uncertainty_core.training.calibrate import calibrate, calibrate_local
from uncertainty_core.training.input_format import ImageStatistics, image_statistics
from uncertainty_core.training.pictures import background_of
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import Splits

OUTPUT_STRIDE = 16
FOREIGN_IMAGES = 200


def with_own_head(recipe: Recipe, stats: ImageStatistics) -> Backbone:
    """The pretrained classifier, whole, with its last stage dilated for a grid twice as fine."""
    usual = choose_backbone(recipe, stats, 0, None)
    changes = {"hidden": None, "output_stride": OUTPUT_STRIDE}
    architecture = usual.architecture.model_copy(update=changes)
    preprocessing = usual.preprocessing.model_copy(update={"proportional": True})
    dilated = build_classifier(architecture, preprocessing)
    dilated.load_state_dict(usual.classifier.state_dict())
    return replace(
        usual,
        classifier=dilated,
        architecture=architecture,
        preprocessing=preprocessing,
        recipe=recipe,
    )


def calibrated(backbone: Backbone, parts: Splits[Dataset], progress: Progress) -> Model:
    """Fit the readout and CLEAR on ``parts.calibration``. ``parts.train`` adds to the clusters."""
    recipe, preprocessing, names = backbone.recipe, backbone.preprocessing, imagenet_names()
    spec = Spec(
        classes=names.classes,
        aliases=names.aliases,
        architecture=backbone.architecture,
        preprocessing=preprocessing,
        activation="exp",
        about=recipe.about,
        provenance=Provenance(
            split=parts.describe(count_of, by_subject=False),
            recipe=recipe.model_dump(mode="json", exclude={"about"}, exclude_unset=True),
        ),
    )
    network = build_network(
        backbone.classifier, spec.architecture, preprocessing, len(spec.classes)
    )
    background = background_of(parts.calibration, preprocessing, recipe.seed)
    model = Model(parts.train.name, spec, network.to(choose_device("auto")), {}, background)
    model = fit_softmax_readout(model, parts.calibration, use_labels=True, progress=progress)
    model = calibrate(model, parts.calibration, parts.train, recipe, progress)
    return calibrate_local(model, parts.calibration, parts.train, recipe.seed, progress)


def some_of(path: str) -> Dataset:
    """Evenly spaced images of a foreign set, which a manifest's folder names."""
    data = read_dataset(path)
    items = (data.part("test") or data).items
    name = Path(path).parent.name if path.endswith(".csv") else data.name
    return Dataset(name, items[:: len(items) // FOREIGN_IMAGES][:FOREIGN_IMAGES])


def main(source: Path, out: Path, kept_apart: Path, foreign: list[str]) -> None:
    data = read_dataset(source)
    test = sorted(data.part("test").items, key=lambda item: item.name)
    parts = Splits(data.part("train"), data.of(test[0::2]), data.of(test[1::2]))
    for item in parts.test.items:
        (kept_apart / item.name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / item.name, kept_apart / item.name)
    backbone = with_own_head(
        Recipe.of(Path(__file__).with_suffix(".toml")), image_statistics(parts.train)
    )
    with progress_display() as progress:
        model = calibrated(backbone, parts, progress)
        model = assess(model, parts.test, "test", list(map(some_of, foreign)), progress)
    save(model, out, force=True)


if __name__ == "__main__":
    source, out, kept_apart = map(Path, sys.argv[1:4])
    main(source, out, kept_apart, sys.argv[4:])
