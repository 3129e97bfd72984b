"""Calibrate CLEAR at every position of a segmentation model."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.segmentation import SegmentationNetwork
from uncertainty_core.progress import Progress
from uncertainty_core.training.calibrate import network_inputs
from uncertainty_core.training.split import hold_out

LEAST_IMAGES, MOST_IMAGES = 4, 400
POSITIONS = 50_000
BALANCE = 0.5  # a class's share of the positions that are drawn is its share to this power


@torch.no_grad()
def calibrate_positions(model: Model, ordinary: Dataset, seed: int, progress: Progress) -> Model:
    """``model`` with its limits set by images that it was not trained on.

    A head of ours keeps the centres of its training photos. Any other network gets new ones from
    half of the images.
    """
    if len(ordinary) < LEAST_IMAGES:
        warn(f"CLEAR at each position needs {LEAST_IMAGES} images, so it stays as it was.")
        return model
    before, ordinary = model.module, ordinary.spread(MOST_IMAGES)
    assert isinstance(before, SegmentationNetwork)
    network = before.with_clear(copy.deepcopy(before.clear))
    generator, clear = torch.Generator().manual_seed(seed), network.clear

    def inputs(data: Dataset) -> Iterator[Tensor]:
        for done, x in enumerate(x for batch in network_inputs(model, data) for x in batch):
            progress("Calibrating CLEAR at each position", done / len(data))
            yield x[None]

    def drawn(classes: Tensor, balance: float) -> Tensor:
        weights = classes.bincount()[classes].float() ** -balance
        count = min(len(classes), math.ceil(POSITIONS / len(ordinary)))
        return torch.multinomial(weights, count, generator=generator)

    if not network.has_new_head:
        known, ordinary = hold_out(ordinary, 0.5, seed)
        vectors = []
        for x in inputs(known):
            logits, features = network.logits_and_features(x)
            classes = _on_grid(
                logits[0, ..., : len(model.classes)].argmax(-1).cpu(), features.shape[1:3]
            ).flatten()
            vectors.append(features.flatten(0, 2).cpu()[drawn(classes, BALANCE)])
        clear.fit_centres(torch.cat(vectors), _numbered(vectors), seed)
    ood_scores, leaders = [], []
    for x in inputs(ordinary if ordinary.items else known):
        scores, distances = network.read(x)
        evidence = network.readout.evidence(scores, at_positions=True)
        ood = clear.ood_scores(distances, network.readout.probability(evidence))
        classes = evidence.argmax(-1).flatten().cpu()
        picks = drawn(classes, 0)
        ood_scores.append(ood.flatten().cpu()[picks])
        leaders.append(classes[picks])
    clear.fit_limits(torch.cat(ood_scores), torch.cat(leaders), _numbered(leaders))
    return replace(model, module=network)


def _on_grid(classes: Tensor, size: torch.Size) -> Tensor:
    rows, columns = (
        ((torch.arange(side) + 0.5) * own / side).long()
        for side, own in zip(size, classes.shape, strict=True)
    )
    return classes[rows][:, columns]


def _numbered(parts: list[Tensor]) -> Tensor:
    """For each row of the parts joined, the number of its part."""
    return torch.repeat_interleave(torch.tensor([len(part) for part in parts]))
