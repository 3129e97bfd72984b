"""Fit CLEAR to held-out images (algorithm 1, and our departures from it)."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from uncertainty_core.clear.calibration import (
    Calibration,
    ConflictProfile,
    Observations,
    Settings,
    layer_conflicts,
    log_signals,
)
from uncertainty_core.clear.geometry import (
    Clusters,
    Geometry,
    fit_with_ridge,
    fit_with_shrinkage,
    has_own_covariance,
    sampled_conflict,
)

IDEALS = {
    "Whitened mean norm / √d": 0.0,
    "Mean absolute off-diagonal covariance": 0.0,
    "Mean diagonal covariance": 1.0,
    "Coverage of the 50% Gaussian region": 0.5,
    "Coverage of the 95% Gaussian region": 0.95,
    "Radial Kolmogorov-Smirnov statistic": 0.0,
    "Rank correlation of conflict, uniform against Gaussian noise": 1.0,
    "Rank correlation of conflict, Rademacher against Gaussian noise": 1.0,
}
EDGES = torch.linspace(-5, 5, 41, dtype=torch.float64)
TRAINED_ON = -1
"""The fold of an image that may shape the geometry, but is too well known to be a reference."""


def conflicts_by_noise(
    geometry: Geometry, latents: Tensor, groups: Tensor, views: int, tau: float
) -> Tensor:
    """``(N, 3)`` raw conflict with Gaussian, uniform and Rademacher noise of equal variance."""
    generator = torch.Generator().manual_seed(0)
    shape = (3, len(latents), 1, views, latents.shape[1])
    first, second, third = torch.rand(shape, generator=generator, dtype=torch.float64)
    noises = (
        torch.special.ndtri(first.clamp(min=1e-15)),
        (2 * second - 1) * 3**0.5,
        (third - 0.5).sign(),
    )
    return torch.stack([sampled_conflict(geometry, latents, groups, x, tau) for x in noises], dim=1)


def diagnose(whitened: Tensor, groups: Tensor, by_noise: Tensor) -> Tensor:
    """The figures that ``IDEALS`` names, averaged over the groups, then the density in ``EDGES``.

    Args:
        whitened: ``(N, d)``, each under its true group's geometry.
        by_noise: From ``conflicts_by_noise``.
    """
    large = [group for group in groups.unique() if (groups == group).sum() > 1]
    shape = torch.stack(
        [_shape(whitened[groups == group]) for group in large] or [_shape(whitened)]
    )
    ranks = by_noise.argsort(0).argsort(0).double()
    counts = torch.histc(whitened, len(EDGES) - 1, EDGES[0].item(), EDGES[-1].item())
    density = counts / whitened.numel() / (EDGES[1] - EDGES[0])
    return torch.cat([shape.mean(0), torch.corrcoef(ranks.T)[0, 1:], density])


def _shape(whitened: Tensor) -> Tensor:
    count, width = whitened.shape
    covariance = whitened.T.cov()
    variances = covariance.diagonal()
    # If the group were Gaussian, squared lengths would be χ² with d degrees, and these uniform.
    halves = whitened.new_tensor(width / 2), whitened.square().sum(1).sort().values / 2
    levels, steps = torch.special.gammainc(*halves), torch.arange(count + 1) / count
    return torch.stack(
        [
            whitened.mean(0).norm() / width**0.5,
            (covariance.abs().sum() - variances.sum()) / (width * (width - 1)),
            variances.mean(),
            (levels <= 0.5).double().mean(),
            (levels <= 0.95).double().mean(),
            torch.maximum(steps[1:] - levels, levels - steps[:-1]).max(),
        ]
    )


def fit_calibration(
    seen: Observations, labels: Tensor, folds: Tensor, settings: Settings
) -> Calibration:
    """Fit the geometry and the conformal reference to in-distribution images.

    An image looks far too typical under a covariance that was fitted on it, so each fold is
    scored against the geometry of all the others. Only the ``paper`` preset's reference is
    taken in sample, as printed.

    Args:
        labels: ``(N,)`` true classes.
        folds: ``(N,)`` fold numbers, the same for all of a subject's images, or ``TRAINED_ON``.
    """
    classes = seen.evidence.shape[1]
    paper = settings.preset == "paper"
    usable = folds != TRAINED_ON if paper else torch.ones_like(folds, dtype=torch.bool)

    def fit_layer(latents: Tensor, truth: Tensor) -> Geometry:
        if settings.clustered:
            return Clusters.fit(latents)
        if paper:
            return fit_with_ridge(latents, truth, classes, settings.ridge)
        own = has_own_covariance(labels, classes, latents.shape[1])
        return fit_with_shrinkage(latents, truth, own)

    def fit_on(rows: Tensor) -> dict[str, Geometry]:
        return {layer: fit_layer(each[rows], labels[rows]) for layer, each in seen.latents.items()}

    rows = [folds == fold for fold in folds[folds != TRAINED_ON].unique()]
    held_out = Observations.join([seen.take(own) for own in rows])
    found = [
        _cross_fit(fit_on(usable & ~own), seen.take(own), labels[own], settings) for own in rows
    ]
    conflicts, *by_layer = (torch.cat(parts) for parts in zip(*found, strict=True))
    truth = torch.cat([labels[own] for own in rows])
    diagnostics = torch.stack([diagnose(each[:, :-3], truth, each[:, -3:]) for each in by_layer])
    signals = log_signals(conflicts, held_out.evidence)
    calibration = Calibration(
        settings,
        fit_on(usable),
        centre=signals.mean(0),
        spread=signals.std(0).clamp(min=1e-3),
        reference=1.0,
        held_out=signals.new_empty(0),
    )

    if paper:
        raw = layer_conflicts(calibration.geometries, held_out, settings, settings.draws)[:, -1]
    else:
        raw = calibration.raw_conflict(conflicts, held_out.evidence)
    calibration = replace(calibration, reference=raw.quantile(settings.quantile).item())
    scores = calibration.score_conflicts(conflicts, held_out.evidence).ood_score
    profile = ConflictProfile(raw.sort().values, diagnostics)
    return replace(calibration, held_out=scores.sort().values, profile=profile)


def fit_as_printed(
    seen: Observations, labels: Tensor, layer: str, settings: Settings, quantile: float
) -> Calibration:
    """Algorithm 1 and no more, for experiments: with no held-out scores, it gives no p-value."""
    classes = seen.evidence.shape[1]
    geometries = {layer: fit_with_ridge(seen.latents[layer], labels, classes, settings.ridge)}
    parts = (seen.take(rows) for rows in torch.arange(len(labels)).split(256))
    raw = torch.cat([layer_conflicts(geometries, part, settings, settings.draws) for part in parts])
    reference = max(raw.quantile(quantile).item(), 1e-300)
    return Calibration(
        settings, geometries, raw.new_zeros(2), raw.new_ones(2), reference, raw.new_empty(0)
    )


def _cross_fit(
    geometries: Mapping[str, Geometry], seen: Observations, labels: Tensor, settings: Settings
) -> list[Tensor]:
    """A fold's raw conflicts; then for each layer, its whitened latents and conflicts by noise."""
    found = [layer_conflicts(geometries, seen, settings)]
    for layer, geometry in geometries.items():
        latents = seen.latents[layer]
        by_noise = conflicts_by_noise(geometry, latents, labels, settings.views, settings.tau)
        found.append(torch.cat([geometry.whiten(latents, labels), by_noise], dim=1))
    return found
