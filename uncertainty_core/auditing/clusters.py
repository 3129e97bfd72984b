"""Unfamiliar images in clusters of look-alikes."""

import numpy as np
import torch
from torch.nn import functional

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import fitted_batches, observe_batch
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress, Run

MOST_GROUPS, LEAST_MEAN_SIZE = 8, 3
MOST_FITTED = 2000
SLACK = 0.1  # below the best silhouette; two groups of one kind mislead less than one of two


def look_alikes(
    model: Model, data: Dataset, fit: Fit, progress: Progress, run: Run
) -> tuple[Array, Array]:
    """Each image's group, of which 0 is the largest, and its distance from that group's centre.

    By k-means on the features that CLEAR watches. Each layer counts the same.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    if len(data) < 2 * LEAST_MEAN_SIZE:
        return np.zeros(len(data), int), np.zeros(len(data))
    layers, parts = list(model.calibration().geometries), list[Array]()
    for batch in fitted_batches(model, (item.read() for item in data.items), fit):
        progress("Grouping the unfamiliar images", sum(map(len, parts)) / len(data))
        latents = run(observe_batch, model, batch, layers).latents.values()
        parts.append(torch.cat([functional.normalize(x) for x in latents], 1).float().numpy())
    features = np.concatenate(parts)
    sample = np.random.default_rng(0).permutation(features)[:MOST_FITTED]
    most = min(MOST_GROUPS, len(data) // LEAST_MEAN_SIZE, len(np.unique(sample, axis=0)))
    if most < 2:
        return np.zeros(len(data), int), np.zeros(len(data))
    tried = [KMeans(count, n_init=3, random_state=0).fit(sample) for count in range(2, most + 1)]
    fits = np.array([silhouette_score(sample, each.labels_) for each in tried])
    is_near = fits >= fits.max() - SLACK * abs(fits.max())
    distances = tried[np.flatnonzero(is_near)[-1]].transform(features)
    groups = distances.argmin(1)
    return np.argsort(-np.bincount(groups), kind="stable").argsort()[groups], distances.min(1)
