"""Score many things with a model of any task."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from uncertainty_core.analysis.score import score_images
from uncertainty_core.api.images import reader_for, several
from uncertainty_core.api.modes import usual_modes
from uncertainty_core.backend.loading import AnyModel, classifier
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.detection.detector import Detector
from uncertainty_core.errors import InputError
from uncertainty_core.front.tasks import boxes_table, score_cases
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import ImageSource, read_image
from uncertainty_core.networks.preprocessing import Fit, stack
from uncertainty_core.regression.cases import cases_for, frame_cases
from uncertainty_core.regression.estimate import estimate, estimates_table
from uncertainty_core.regression.regressor import Regressor


@usual_modes()
def score(
    model: AnyModel,
    images: Iterable[ImageSource] | pd.DataFrame | str | os.PathLike[str],
    *,
    fit: Fit = "resize",
    preset: Preset | None = None,
    preprocessed: bool = False,
    by_class: bool = False,
) -> pd.DataFrame:
    """A row per image, computed in batches and without maps.

    For a classifier the columns are ``label``, ``belief``, ``vacuity``, ``dissonance``,
    ``adjusted_vacuity``, ``conflict``, ``ood_score`` (higher is less familiar), ``p_value`` and
    ``unfamiliar``; the last two are missing where the model cannot judge familiarity. A regressor
    of tables takes a DataFrame or a CSV file in place of ``images``, and a detector gives a row per
    box. The manual lists their columns.

    Args:
        images: A list, a batch, a ``Dataset`` or a ``DataLoader``.
        by_class: Add the columns ``evidence_CLASS`` and ``probability_CLASS`` for each class.
    """
    is_asked = fit != "resize" or preset not in (None, "default") or preprocessed or by_class
    if isinstance(model, Regressor | Detector) and is_asked:
        raise InputError(
            "fit, preset, preprocessed and by_class are for classifiers. Leave them out."
        )
    if isinstance(model, Detector):
        return boxes_table(model, enumerate(each_image(images)))
    if isinstance(model, Regressor):
        return _regress(model, images)
    model = classifier(model)
    read = map(reader_for(model.spec.preprocessing, preprocessed), several(images))
    scores = score_images(model, read, fit=fit, preset=preset, run=BACKEND.run)
    table = scores.table(model.classes)
    return table.join(scores.by_class(model.spec)) if by_class else table


def each_image(images: Any) -> Iterator[Image]:
    return map(read_image, several(images))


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
        table = score_cases(model, frame_cases(model.spec, source))
        return table.loc[:, "prediction":].set_axis(source.index)
    table = score_cases(model, cases_for(model.spec, Path(source)))
    return table.loc[:, "prediction":]
