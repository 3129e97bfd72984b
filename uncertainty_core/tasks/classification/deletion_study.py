"""Deletion curves over a data set, with the protocol of UAM's table 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uncertainty_core.analysis.deletion import MapName, delete_by
from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.measure import true_classes, units_of
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.attribution import AnyMethod
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.content.blocks import (
    Chart,
    Charts,
    FigureContent,
    ResultFigure,
    Series,
)
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import ACCENT
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, pinned, silent
from uncertainty_core.tasks.classification.in_distribution import ood_warning
from uncertainty_core.tasks.classification.measures import has_rivals

PER_CLASS = 200
MAIN_AREAS = ("AOPC MoRF", "AOPC LeRF", "ΔAOPC", "ΔAUPC")
READING = "A good map has a ΔAOPC beyond both controls': positive, but negative for vacuity."


def deletion_study(
    model: Model,
    data: Dataset,
    methods: Sequence[AnyMethod],
    per_class: int = PER_CLASS,
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row per map and order: the number of images, and each area's mean and standard error.

    Belief and vacuity are tested on each class's correctly predicted images of highest belief.
    Dissonance is tested on a random sample of those that have a dissonance map.
    """
    if doubt := ood_warning(model, data):
        warn(doubt)
    data, scores = score_dataset(model, data, progress=progress)
    predicted = scores.evidence.argmax(-1).numpy()
    table = scores.table(model.spec)
    correct = table[predicted == true_classes(model.spec, data)]
    if correct.empty:
        raise InputError(
            f"{model.name} gets no image of {data.name} right, so there is nothing to test. "
            "Give images that are labelled with its classes."
        )
    surest = correct.sort_values("belief", ascending=False).groupby("label").head(per_class).index
    dissonant = table[has_rivals(scores)].sample(frac=1, random_state=seed).groupby("label")
    dissonant = dissonant.head(per_class).index
    if dissonant.empty:
        warn(f"No image of {data.name} has a dissonance map, so those rows are missing.")

    chosen, units, rows = sorted({*surest, *dissonant}), units_of(data), []
    for done, index in enumerate(chosen):
        report = pinned(progress, "Deletion curves", done / len(chosen))
        image = model.spec.preprocessing.fit(data.items[index].read())
        results = [
            explain_fitted(model, image, Options(method=method, seed=seed), progress=report)
            for method in methods
        ]
        names: list[MapName] = ["belief", "vacuity"] if index in surest else []
        names += ["dissonance"] if index in dissonant else []
        curves = delete_by(model, results, names, seed, report)
        rows.append(curves.table().assign(unit=units[index]))
    cells = pd.concat(rows).groupby(["map", "order"], sort=False)
    summary = pd.DataFrame([_summary(name, order, cell) for (name, order), cell in cells])
    place = {"belief": 0, "vacuity": 1, "dissonance": 2}
    return summary.sort_values("map", key=lambda x: x.map(place), kind="stable", ignore_index=True)


def for_print(table: pd.DataFrame) -> pd.DataFrame:
    return table[["map", "order", *(x + y for x in MAIN_AREAS for y in ("", " SE"))]]


def study_figure(model: Model, data: Dataset, table: pd.DataFrame) -> ResultFigure[pd.DataFrame]:
    charts = []
    for name, rows in table.groupby("map", sort=False):
        places = -np.arange(len(rows), dtype=float)
        bars = Series("ΔAOPC", rows["ΔAOPC"].to_numpy(), places, ACCENT, bars=True)
        orders = dict(zip(places.tolist(), rows["order"], strict=True))
        charts.append(Chart(name.capitalize(), "ΔAOPC", "", [bars], rows=orders))
    title, notice = f"Deletion tests on {data.name}", model.spec.about.notice
    blocks: FigureContent = [*titled(title, model.name, notice, READING), Charts(charts)]
    caption = f"{title}, under the model {model.name}. {READING} {notice}".strip()
    tables, printed = {"deletion": table}, {"deletion": for_print(table)}
    return ResultFigure("deletion", table, blocks, caption, tables, printed=printed)


def _summary(name: str, order: str, cell: pd.DataFrame) -> dict[str, object]:
    row: dict[str, object] = {"map": name, "order": order, "images": len(cell)}
    for area in cell.columns.drop(["map", "order", "unit"]):
        row |= {area: cell[area].mean(), f"{area} SE": _standard_error(cell[area], cell["unit"])}
    return row


def _standard_error(values: pd.Series, units: pd.Series) -> float:
    """Of the mean. A subject's images count together, as they are not independent."""
    sums = (values - values.mean()).groupby(units.to_numpy()).sum()
    if len(sums) < 2:
        return np.nan
    return float(np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values))
