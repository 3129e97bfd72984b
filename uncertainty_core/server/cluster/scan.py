"""Score a large set with Ray Data, which runs a lost block again and hands out each once."""

import logging
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import ray

from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress
from uncertainty_core.server.cluster.connect import Replicas
from uncertainty_core.server.cluster.runner import fetched

BATCHES_PER_BLOCK = 4
MIN_BLOCKS = 8


class _Scorer:
    """Scores a block's images. They are read on the worker, so its files must be there too."""

    def __init__(self, shipped: list[Any], size: int, fit: Fit, preset: Preset | None) -> None:
        self.model, self.data = fetched(shipped[0]), ray.get(shipped[1])
        self.size, self.fit, self.preset = size, fit, preset

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        notes: list[str] = []
        answer: object
        try:
            if callable(self.data):
                self.data = self.data()
            items = self.data.items[row["start"] : row["start"] + self.size]
            readable, scores = score_dataset(
                self.model, self.data.of(items), fit=self.fit, preset=self.preset, skip=notes.append
            )
            kept = set(map(id, readable.items))
            answer = np.flatnonzero([id(item) in kept for item in items]), scores, notes
        except InputError as error:
            answer = error
        return {"start": row["start"], "answer": pickle.dumps(answer)}


def score_on_cluster(
    replicas: Replicas,
    read_again: Callable[[], Dataset] | None,
    model: Model,
    data: Dataset,
    *,
    fit: Fit,
    preset: Preset | None,
    skip: Callable[[str], None],
    progress: Progress,
) -> tuple[Dataset, Scores]:
    """As ``score_dataset``.

    Args:
        read_again: Opens the set on a worker, if it holds an open file, as an archive does.
    """
    model.calibration_if_any(preset)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    size = max(1, min(BATCHES_PER_BLOCK * model.batch_size, len(data) // MIN_BLOCKS))
    starts = range(0, len(data), size)
    blocks = ray.data.from_items(
        [{"start": x} for x in starts], override_num_blocks=len(starts)
    ).map(
        _Scorer,
        fn_constructor_args=([ray.put(model), _shipped(data, read_again)], size, fit, preset),
        compute=ray.data.ActorPoolStrategy(size=replicas.count),
        num_cpus=replicas.cpus,
        num_gpus=replicas.gpus,
    )
    answers = {}
    for row in blocks.iter_rows():
        answers[row["start"]] = answer = pickle.loads(row["answer"])
        if isinstance(answer, InputError):
            raise answer
        progress("Scoring", len(answers) / len(starts))
    for note in (note for start in starts for note in answers[start][2]):
        skip(note)
    return (
        data.of(data.items[start + row] for start in starts for row in answers[start][0]),
        Scores.join((answers[start][1] for start in starts), len(model.classes)),
    )


def _shipped(data: Dataset, read_again: Callable[[], Dataset] | None) -> Any:
    try:
        return ray.put(data)
    except (TypeError, pickle.PicklingError):
        if read_again is None:
            raise
        return ray.put(partial(_reopened, read_again, [item.name for item in data.items]))


def _reopened(read_again: Callable[[], Dataset], names: list[str]) -> Dataset:
    data = read_again()
    if [item.name for item in data.items] != names:
        raise InputError(f"A worker's copy of {data.name} holds other images. Copy it again.")
    return data
