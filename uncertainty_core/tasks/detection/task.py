"""Detection as a task."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.model import locked
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.inputs.coco import read_coco
from uncertainty_core.inputs.datasets.memory import iter_images
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import read_image
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.detection.detector import COLUMNS, Detector, DetectorSpec, Detr, detect
from uncertainty_core.tasks.detection.train import train_detector
from uncertainty_core.tasks.protocol import (
    DataRequest,
    Evaluation,
    ScoreOptions,
    Task,
    TrainingRequest,
)
from uncertainty_core.tasks.regression.regressor import load_regressor
from uncertainty_core.training.checkpoints import Memo, TrainingRun


class Detection(Task[Detector]):
    name, description = "detection", DetectorSpec

    def load(
        self, spec: Any, folder: Path, device: torch.device, factory: Factory | None, name: str
    ) -> Detector:
        detector = Detector(load_regressor(spec, folder, device, None, name), Detr(spec.boxes.hub))
        detector.module.to(device)
        return detector

    def suits(self, request: TrainingRequest) -> bool:
        return request.data.path.suffix.lower() == ".json"

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Detector:
        if request.data.groups or request.weights or request.data.foreign:
            raise InputError("--groups, --weights and --ood are not for detection. Leave that out.")
        return train_detector(read_coco(request.data.path), request.recipe, run, memo)

    def score(self, model: Detector, inputs: Any, options: ScoreOptions) -> pd.DataFrame:
        return _boxes(model, enumerate(map(read_image, iter_images(inputs))))

    def scan(
        self, model: Detector, data: DataRequest, options: ScoreOptions, progress: Progress
    ) -> tuple[pd.DataFrame, list[str]]:
        scenes = data.images(progress)

        def images() -> Iterator[tuple[str, Image]]:
            for done, (item, image) in enumerate(scenes.images()):
                progress("Finding objects", done / len(scenes))
                yield item.name, image

        table = _boxes(model, images())
        found = f"{len(table):,} boxes in {table['image'].nunique():,} of {len(scenes):,} images."
        return table, [found]

    def evaluation(
        self,
        model: Detector,
        data: DataRequest,
        plan: Plan,
        progress: Progress,
        others: Sequence[Any],
    ) -> Evaluation:
        raise InputError(f"{model.name} finds objects. Use doubtmap evaluate detection.")


def _boxes(model: Detector, images: Iterable[tuple[object, Image]]) -> pd.DataFrame:
    tables = [locked(detect, model, image).assign(image=name) for name, image in images]
    found = [table for table in tables if len(table)] or [pd.DataFrame()]
    return pd.concat(found, ignore_index=True).reindex(columns=["image", *COLUMNS])
