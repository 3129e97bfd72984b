"""Semantic segmentation as a task: from photos with label masks to a measured model."""

from uncertainty_core.analysis.measure import with_measures
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs.datasets.label_masks import has_label_masks, read_label_masks
from uncertainty_core.tasks.classification.measures import measure_ood_sets
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.protocol import TrainingRequest
from uncertainty_core.tasks.semantic.measure import card_measures, measure_photos
from uncertainty_core.tasks.semantic.model import SemanticSegmenter, SemanticSpec
from uncertainty_core.tasks.semantic.train import (
    OPTIONS,
    divide,
    train_semantic,
    warn_of_unseen_classes,
)
from uncertainty_core.training.calibrate import calibrate, calibrate_local
from uncertainty_core.training.checkpoints import Memo, TrainingRun

MOST_TRAINED_ON = 160  # they only sharpen the geometry of whole images, and each costs a pass


class SemanticSegmentation(Classification):
    """Each image also has an opinion as a whole, and is scored by that."""

    name, description, model = "semantic-segmentation", SemanticSpec, SemanticSegmenter

    def suits(self, request: TrainingRequest) -> bool:
        return has_label_masks(request.data.path)

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Model:
        recipe, progress = request.recipe, run.progress
        flags = {"--groups": request.data.groups, "--weights": request.weights}
        if others := [*sorted(set(recipe.chosen()) - OPTIONS), *filter(flags.get, flags)]:
            raise InputError(
                f"Label masks make a segmentation model, which has no option {some(others)}. "
                "Leave that out."
            )
        ood_sets = request.data.foreign_images(progress)
        parts = divide(read_label_masks(request.data.path, progress), recipe)
        warn_of_unseen_classes(parts.train)
        model = train_semantic(parts, recipe, run, memo)
        held_out, known = parts.calibration.images, parts.train.images.spread(MOST_TRAINED_ON)
        model = calibrate(model, held_out, known, recipe, progress)
        model = calibrate_local(model, held_out, None, recipe.seed, progress)
        measured, role = parts.for_measuring
        if whole := measured.of(photo for photo in measured.photos if photo.extent == "all"):
            table = measure_photos(model, whole, progress)
            model = with_measures(model, card_measures(table, len(whole), role))
        if not ood_sets:
            return model
        familiar = score_dataset(model, measured.images, progress=progress)[1]
        return with_measures(model, measure_ood_sets(model, familiar, ood_sets, progress))
