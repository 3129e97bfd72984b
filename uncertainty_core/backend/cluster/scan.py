"""Score a large set with Ray Data, which runs a lost block again and hands out each once."""

import logging
import pickle
from typing import Any

import numpy as np
import ray

from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.backend.cluster.connect import Replicas
from uncertainty_core.backend.cluster.replica import fetched
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.preprocessing import Fit
from uncertainty_core.progress import Progress

BATCHES_PER_BLOCK = 4
MIN_BLOCKS = 8


class _Scorer:
    """Scores a block's images. They are read on the worker, so its files must be there too."""

    def __init__(self, shipped: list[Any], size: int, fit: Fit, preset: Preset | None) -> None:
        self.model, self.data = fetched(shipped[0]), ray.get(shipped[1])
        self.size, self.fit, self.preset = size, fit, preset

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        items, notes = self.data.items[row["start"] : row["start"] + self.size], list[str]()
        answer: object
        try:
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
    model: Model,
    data: Dataset,
    fit: Fit,
    preset: Preset | None,
    progress: Progress,
) -> tuple[Dataset, Scores, list[str]]:
    """The images that could be read, their scores in the set's order, and notes on the rest."""
    model.calibration(preset)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    size = max(1, min(BATCHES_PER_BLOCK * model.batch_size, len(data) // MIN_BLOCKS))
    starts = range(0, len(data), size)
    blocks = ray.data.from_items(
        [{"start": x} for x in starts], override_num_blocks=len(starts)
    ).map(
        _Scorer,
        fn_constructor_args=([ray.put(model), ray.put(data)], size, fit, preset),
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
    return (
        data.of(data.items[start + row] for start in starts for row in answers[start][0]),
        Scores.join((answers[start][1] for start in starts), len(model.classes)),
        [note for start in starts for note in answers[start][2]],
    )
