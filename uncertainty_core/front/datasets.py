"""Whole data sets: scanning them, evaluating on them, and calibrating with them."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from uncertainty_core.analysis.ownership import Ownership
from uncertainty_core.analysis.scan import ScoredDataset, tabulate
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.backend.cluster.connect import connect
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.evaluation.attacks import ATTACKS, is_installed
from uncertainty_core.evaluation.images import evaluate
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan
from uncertainty_core.evaluation.report import Report, read_report
from uncertainty_core.evaluation.rivals.registry import TITLES, title_of
from uncertainty_core.evaluation.summary import is_ablation
from uncertainty_core.figures.content import evaluations
from uncertainty_core.figures.content.evaluations import evaluation_figure
from uncertainty_core.figures.content.scatter import scan_figure
from uncertainty_core.figures.drawing.plotly_scatter import doubt_scatter
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.file import reading
from uncertainty_core.networks.preprocessing import Fit
from uncertainty_core.progress import Progress, silent


def scan_dataset(
    model: Model,
    data: Dataset,
    fit: Fit = "resize",
    preset: Preset | None = None,
    progress: Progress = silent,
    cluster: tuple[str, Callable[[], Dataset]] | None = None,
) -> Callable[[bool | None], ScoredDataset]:
    """Score every readable image. The result is given the user's word on whose the data is, if any.

    Args:
        cluster: A Ray cluster's address, and a function that opens the set on its workers.
    """
    skipped: list[str] = []
    if cluster:
        replicas = connect(cluster[0])
        from uncertainty_core.backend.cluster.scan import score_on_cluster

        data, scores, skipped = score_on_cluster(
            replicas, model, data, fit, preset, progress, cluster[1]
        )
    else:
        score = partial(score_dataset, fit=fit, preset=preset, skip=skipped.append, run=BACKEND.run)
        data, scores = score(model, data, progress=progress)
    return cache(partial(tabulate, model, data, scores, skipped, preset))


def evaluate_sets(model: Model, names: Sequence[str], plan: Plan, progress: Progress) -> Report:
    """The first is the model's own. Finished batches are cached, so a cancelled run resumes."""
    data, *others = map(CATALOGUE.dataset, names)
    return evaluate(
        model, data, others, plan, run=BACKEND.run, memo=BACKEND.results, progress=progress
    )


def recalibrated(model: Model, name: str, settings: Settings, progress: Progress) -> Model:
    from uncertainty_core.training.recalibrate import trial_calibration  # slow to import

    data = CATALOGUE.dataset(name)
    return BACKEND.compute(trial_calibration, model, data, settings, progress=progress, here=True)
