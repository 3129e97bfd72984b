"""Run images through a model in batches, keeping what CLEAR needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import torch
from torch import Tensor

from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.layers import tapped
from uncertainty_core.networks.preprocessing import Fit, stack

BATCH_PIXELS = 8 * 224 * 224
MAX_BATCH = 256


def batch_size(size: Sequence[int]) -> int:
    """How many images of this height and width to run at once."""
    return max(1, min(MAX_BATCH, BATCH_PIXELS // (size[0] * size[1])))


def fitted_batches(
    model: Model, images: Iterable[Image], fit: Fit = "resize"
) -> Iterator[list[Image]]:
    """``images`` fitted to the model, as many at a time as it should run at once."""
    fitted = (model.spec.preprocessing.fit(image, fit) for image in images)
    while batch := list(islice(fitted, batch_size(model.spec.preprocessing.size))):
        yield batch


def observe(
    model: Model, images: Iterable[Image], layers: Sequence[str], fit: Fit = "resize"
) -> Iterator[Observations]:
    """Observations, a batch at a time. Only one batch of images is in memory."""
    for batch in fitted_batches(model, images, fit):
        with torch.no_grad(), tapped(model.network, layers) as latents:
            scores = model.network(model.network_input(stack(batch)))
        yield observations(model, batch, scores, latents)


def evidence_of(model: Model, pictures: Tensor) -> Tensor:
    """``(N, K)`` evidence for one batch of pictures in [0, 1], without CLEAR."""
    with torch.no_grad():
        return model.evidence(model.network(model.network_input(pictures)))


def observations(
    model: Model, fitted: Sequence[Image], scores: Tensor, latents: Mapping[str, Tensor]
) -> Observations:
    """What a forward pass gave, in the form that CLEAR takes."""
    return Observations(
        model.evidence(scores),
        {layer: values.detach().cpu().double() for layer, values in latents.items()},
        torch.tensor([int(image.digest[:15], 16) for image in fitted]),
    )
