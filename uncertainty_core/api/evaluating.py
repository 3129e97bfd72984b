"""Studies of a whole data set: the tables of ``doubtmap evaluate``."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tqdm.auto import tqdm

from uncertainty_core.api.experiments import methods_for
from uncertainty_core.api.explaining import BAR_AFTER_SECONDS
from uncertainty_core.api.exporting import Experiment
from uncertainty_core.attribution import MethodChoice
from uncertainty_core.bundles.model import Model, locked, require_opinions
from uncertainty_core.devices import network_lock, reset_grad_mode
from uncertainty_core.errors import warn
from uncertainty_core.evaluation.own_rivals import ScoreFunction
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan, RivalName
from uncertainty_core.figures.content.evaluations import evaluation_figure
from uncertainty_core.inputs.datasets.read import DataSource, read_dataset
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.classification.deletion_study import (
    PER_CLASS,
    deletion_study,
    study_figure,
)
from uncertainty_core.tasks.classification.evaluate import evaluate


@reset_grad_mode()
def evaluate_ood(
    model: Model,
    data: DataSource,
    ood: DataSource | Mapping[str, DataSource],
    rivals: Iterable[RivalName | Model | ScoreFunction] = USUAL_RIVALS,
    *,
    attacks: Iterable[AttackName] = (),
    images: int = 10_000,
    seed: int = 0,
) -> Experiment:
    """How well each rival tells out-of-distribution (OOD) images from the model's own.

    The table has a row for each set and rival.

    Args:
        data: Labelled images of the model's own kind.
        ood: One foreign set, or several by name.
        rivals: The names that ``doubtmap evaluate ood`` takes; other models of the same classes,
            such as an ensemble; or your own ``function(network, x)``, which gives a number for each
            image of a preprocessed batch, higher where it is less familiar.
        images: The most test images to take of each set.
    """
    given: list[Any] = list(rivals) if isinstance(rivals, Iterable) else [rivals]
    given = [rivals] if isinstance(rivals, str) else given
    named = tuple(dict.fromkeys(each for each in given if isinstance(each, str)))
    plan = Plan.of(rivals=named, attacks=[(x, None) for x in attacks], images=images, seed=seed)
    if isinstance(ood, Mapping):
        foreign = [replace(read_dataset(each), name=str(name)) for name, each in ood.items()]
    else:
        foreign = [read_dataset(ood)]
    others, own = [each for each in given if not isinstance(each, str)], read_dataset(data)
    with progress_bar() as progress:
        report = evaluate(
            require_opinions(model),
            own,
            foreign,
            plan,
            others=others,
            run=locked,
            progress=progress,
        )
    for note in report.notes:
        warn(note)
    return Experiment(evaluation_figure(report), ())


@reset_grad_mode()
def evaluate_deletion(
    model: Model,
    data: DataSource,
    methods: MethodChoice | Iterable[MethodChoice] = ("fullgrad", "ig", "shap"),
    *,
    per_class: int = PER_CLASS,
    seed: int = 0,
) -> Experiment:
    """``deletion_curves`` over a labelled set. The table has means and standard errors."""
    chosen, dataset = methods_for(model, methods), read_dataset(data)
    dataset = dataset.part("test") or dataset
    with progress_bar() as progress, network_lock(model.module):
        table = deletion_study(model, dataset, chosen, per_class, seed, progress)
    return Experiment(study_figure(model, dataset, table), ())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It shows once the work has taken a second."""
    form = "{desc}{percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=1, delay=BAR_AFTER_SECONDS, leave=False, bar_format=form, miniters=0, mininterval=1
    ) as bar:

        def report(stage: str, done: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(min(done, 1) - bar.n)

        yield report
