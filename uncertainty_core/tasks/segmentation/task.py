"""Segmentation as a task."""

from contextlib import suppress

from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.summary import Memo
from uncertainty_core.inputs.datasets.outlined import has_masks, read_outlined
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.protocol import (
    TrainingRequest,
)
from uncertainty_core.tasks.segmentation.model import SegmentationSpec, Segmenter
from uncertainty_core.tasks.segmentation.train import check_options, train_lesions
from uncertainty_core.training.recipe import TrainingRun


class Segmentation(Classification):
    """Each image also has an opinion as a whole, and is scored by that."""

    name, description, model = "segmentation", SegmentationSpec, Segmenter

    def suits(self, request: TrainingRequest) -> bool:
        with suppress(InputError):  # classification says what is wrong with the table
            return not request.recipe.arch and has_masks(request.data.path)
        return False

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Model:
        data, recipe = request.data, request.recipe
        if data.groups:
            raise InputError("--groups is not for masks. Give the manifest a subject column.")
        check_options(recipe)
        ood_sets, scans = data.foreign_images(run.progress), read_outlined(data.path, run.progress)
        return train_lesions(
            scans, data.path.stem, recipe, run, weights=request.weights, ood_sets=ood_sets
        )
