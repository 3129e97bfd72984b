"""Regression and detection."""

from collections.abc import Iterable
from functools import partial

import pandas as pd
from torch import Tensor

from uncertainty_core.analysis.score import flagged, share_unfamiliar
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.regressor_spec import Column
from uncertainty_core.detection.detector import BANDS, COLUMNS, Detector, detect
from uncertainty_core.detection.figures import NOTE, SIDE, detection_figure, detection_story
from uncertainty_core.errors import taking_notes
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress
from uncertainty_core.regression import estimate, figures
from uncertainty_core.regression.cases import uploaded_cases
from uncertainty_core.regression.estimate import with_inputs
from uncertainty_core.regression.regressor import Regressor

find_boxes = partial(BACKEND.compute, detect)
score_cases = partial(estimate.score_cases, run=BACKEND.run)


def boxes_table(model: Detector, images: Iterable[tuple[object, Image]]) -> pd.DataFrame:
    tables = [BACKEND.run(detect, model, image).assign(image=name) for name, image in images]
    found = [table for table in tables if len(table)] or [pd.DataFrame()]
    return pd.concat(found, ignore_index=True).reindex(columns=["image", *COLUMNS])


def explain_case(model: Regressor, one: Tensor, progress: Progress) -> tuple[pd.Series, Tensor]:
    """The prediction with its intervals, and each column's or pixel's part in its conflict."""
    table = estimate.estimates_table(model, BACKEND.compute(estimate.estimate, model, one))
    return table.iloc[0], BACKEND.compute(estimate.conflict_drivers, model, one, progress=progress)
