"""Run images through a model in batches, keeping what CLEAR needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.layers import tapped
from uncertainty_core.networks.preprocessing import Fit, runs_of_one_size, stack
from uncertainty_core.progress import Progress, silent


def fitted_batches(
    model: Model, images: Iterable[Image], fit: Fit = "resize"
) -> Iterator[list[Image]]:
    """``images`` fitted to the model, as many of one size at a time as it should run at once."""
    fitted = (model.spec.preprocessing.fit(image, fit) for image in images)
    while batch := list(islice(fitted, model.batch_size)):
        yield from runs_of_one_size(batch)


def observe(
    model: Model, images: Iterable[Image], layers: Sequence[str], fit: Fit = "resize"
) -> Iterator[Observations]:
    """Observations, a batch at a time. Only one batch of images is in memory."""
    for batch in fitted_batches(model, images, fit):
        yield observe_batch(model, batch, layers)


def observe_batch(
    model: Model, fitted: Sequence[Image], layers: Sequence[str], progress: Progress = silent
) -> Observations:
    network = model.fast_network(layers)

    def run(images: Sequence[Image], rows: slice) -> Observations:
        with torch.no_grad(), tapped(network, layers) as latents:
            scores = network(model.network_input(stack(images[rows])))
        return observations(model, images[rows], scores, latents)

    parts: list[Observations] = []
    for images in runs_of_one_size(fitted):
        parts += in_chunks(partial(run, images), len(images), model.batch_size)
    return Observations.join(parts)


def evidence_of(model: Model, pictures: Tensor) -> Tensor:
    """``(N, K)`` evidence for pictures in [0, 1], without CLEAR."""
    network = model.fast_network()

    def run(rows: slice) -> Tensor:
        with torch.no_grad():
            return model.evidence(network(model.network_input(pictures[rows])))

    return torch.cat(list(in_chunks(run, len(pictures), model.batch_size)))


def observations(
    model: Model, fitted: Sequence[Image], scores: Tensor, latents: Mapping[str, Tensor]
) -> Observations:
    """What a forward pass gave, in the form that CLEAR takes."""
    return Observations(
        model.evidence(scores),
        {layer: values.detach().cpu().double() for layer, values in latents.items()},
        torch.tensor([int(image.digest[:15], 16) for image in fitted]),
    )
