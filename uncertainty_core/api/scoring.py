"""Score many things with a model of any task."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from uncertainty_core.analysis.score import score_images
from uncertainty_core.backend.loading import AnyModel, classifier
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.detection.detector import COLUMNS, Detector, detect
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import ImageSource, read_image
from uncertainty_core.networks.preprocessing import Fit, stack
from uncertainty_core.regression.cases import cases_for, frame_cases
from uncertainty_core.regression.estimate import estimate, estimates_table, score_cases
from uncertainty_core.regression.regressor import Regressor


def score(
    model: AnyModel,
    images: Iterable[ImageSource] | pd.DataFrame | str | os.PathLike[str],
    *,
    fit: Fit = "resize",
    preset: Preset | None = None,
) -> pd.DataFrame:
    """A row per image, computed in batches and without maps.

    For a classifier the columns are ``label``, ``belief``, ``vacuity``, ``dissonance``,
    ``adjusted_vacuity``, ``conflict``, ``ood_score`` (higher is less familiar), ``p_value`` and
    ``unfamiliar``. A regressor of tables takes a DataFrame or a CSV file in place of ``images``,
    and a detector gives a row per box. The manual lists their columns.
    """
    if isinstance(model, Regressor | Detector) and (fit, preset or "default") != (
        "resize",
        "default",
    ):
        raise InputError("fit and preset are for classifiers. Leave them out.")
    if isinstance(model, Detector):
        return boxes_table(model, enumerate(each_image(images)))
    if isinstance(model, Regressor):
        return _regress(model, images)
    model = classifier(model)
    scores = score_images(model, each_image(images), fit=fit, preset=preset, run=BACKEND.run)
    return scores.table(model.classes)


def boxes_table(model: Detector, images: Iterable[tuple[object, Image]]) -> pd.DataFrame:
    tables = [BACKEND.run(detect, model, image).assign(image=name) for name, image in images]
    found = [table for table in tables if len(table)] or [pd.DataFrame()]
    return pd.concat(found, ignore_index=True).reindex(columns=["image", *COLUMNS])


def each_image(images: Any) -> Iterator[Image]:
    return map(read_image, several(images))


def several(images: Any) -> Iterable[Any]:
    one_array = getattr(images, "ndim", None) == 2
    if one_array or isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise InputError("Several images are expected. Put a single one in a list.")
    return images


def _regress(model: Regressor, source: Any) -> pd.DataFrame:
    if pictures := model.spec.pictures:
        fitted, tables = map(pictures.preprocessing.fit, each_image(source)), []
        while batch := list(islice(fitted, model.batch_size)):
            tables.append(estimates_table(model, BACKEND.run(estimate, model, stack(batch))))
        if not tables:
            raise InputError("There are no images to score. Pass at least one.")
        return pd.concat(tables, ignore_index=True)
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"{model.name} takes a table. Pass a DataFrame, or a CSV file's path.")
    if isinstance(source, pd.DataFrame):
        table = score_cases(model, frame_cases(model.spec, source), run=BACKEND.run)
        return table.loc[:, "prediction":].set_axis(source.index)
    table = score_cases(model, cases_for(model.spec, Path(source)), run=BACKEND.run)
    return table.loc[:, "prediction":]
