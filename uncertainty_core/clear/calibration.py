"""A fitted CLEAR, and the OOD scores that it gives new images (algorithm 2)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import torch
from pydantic import (
    Field,
    FiniteFloat,
)
from torch import Tensor

from uncertainty_core.clear.geometry import (
    Geometry,
    bounded_conflict,
    evidence_scale,
    expected_conflict,
    sampled_conflict,
)
from uncertainty_core.evidence.opinion import differential_entropy, total_evidence
from uncertainty_core.parameters import Record

Preset = Literal["default", "paper"]

UNFAMILIAR_BELOW = 0.05
MIN_HELD_OUT = 40
EVIDENCE_TURNING_POINT = 1.5  # deviations of log evidence above its mean
CLUSTERED_EVIDENCE_WEIGHT = 0.5  # a softmax has little energy for an ordinary photo of two things


class Settings(Record):
    """CLEAR's constants: V, τ and δ from the paper, and λ and T, which it leaves open.

    Attributes:
        clustered: The groups are clusters of images, not classes.
    """

    preset: Preset = "default"
    views: Annotated[int, Field(ge=2, le=100)] = 3
    tau: Annotated[FiniteFloat, Field(gt=0)] = 0.05
    delta: Annotated[FiniteFloat, Field(gt=0)] = 10.0
    ridge: Annotated[FiniteFloat, Field(gt=0)] = 1e-4
    draws: Annotated[int, Field(ge=1)] = 10
    clustered: bool = False

    @property
    def quantile(self) -> float:
        """Which quantile of the calibration images' raw conflict is the reference."""
        return 0.5 if self.preset == "paper" else 0.95


@dataclass(frozen=True)
class Observations:
    """What one forward pass tells about N images.

    Attributes:
        evidence: ``(N, K)``.
        latents: ``(N, d)`` for each layer, by name.
        seeds: ``(N,)`` derived from the pixels, so that sampled views do not depend on the batch.
    """

    evidence: Tensor
    latents: Mapping[str, Tensor]
    seeds: Tensor

    def take(self, rows: Tensor) -> Self:
        latents = {layer: values[rows] for layer, values in self.latents.items()}
        return type(self)(self.evidence[rows], latents, self.seeds[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            torch.cat([part.evidence for part in parts]),
            {name: torch.cat([part.latents[name] for part in parts]) for name in parts[0].latents},
            torch.cat([part.seeds for part in parts]),
        )


def layer_conflicts(
    geometries: Mapping[str, Geometry], seen: Observations, settings: Settings, draws: int = 1
) -> Tensor:
    """``(N, layers)`` raw conflict with the predicted class's geometry."""
    groups = seen.evidence.argmax(-1)
    columns = []
    for layer, geometry in geometries.items():
        latents = seen.latents[layer]
        if settings.preset == "paper":
            shape = (draws, settings.views, latents.shape[1])
            noise = torch.stack([view_noise(seed, shape) for seed in seen.seeds.tolist()])
            columns.append(sampled_conflict(geometry, latents, groups, noise, settings.tau))
        else:
            columns.append(expected_conflict(geometry, latents, groups, settings.tau))
    return torch.stack(columns, dim=1)


def view_noise(seed: int, shape: tuple[int, ...]) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def log_signals(conflicts: Tensor, evidence: Tensor) -> Tensor:
    """``(N, layers + 1)`` log raw conflicts, then −log total evidence: all rise with novelty."""
    lack = -total_evidence(evidence).clamp(min=1e-6).log()
    return torch.cat([conflicts.clamp(min=1e-300).log(), lack[:, None]], dim=1)


def evidence_outlier_score(lack: Tensor) -> Tensor:
    """The standardised lack of evidence, turned upwards again where there is too much.

    An attack, or an image far from the data, can get more evidence than any ordinary image does.
    """
    return (lack + EVIDENCE_TURNING_POINT).abs() - EVIDENCE_TURNING_POINT


@dataclass(frozen=True)
class OodScore:
    """CLEAR's out-of-distribution (OOD) scores for one image.

    Attributes:
        conflict: In [0, 1); 0 when the features are as ordinary as the calibration images'.
        scale: The factor on all evidence, in (0, 1].
        ood_score: Higher is less familiar.
        p_value: About the share of calibration images that are even less familiar. NaN when the
            model was calibrated on too few images to judge.
        unfamiliar: Whether ``p_value`` is below 0.05, or ``None`` where that is NaN.
    """

    conflict: float
    scale: float
    ood_score: float
    p_value: float
    unfamiliar: bool | None


@dataclass(frozen=True)
class OodScores:
    """The numbers of ``OodScore`` for N images, ``(N,)`` each."""

    conflict: Tensor
    scale: Tensor
    ood_score: Tensor
    p_value: Tensor

    @property
    def unfamiliar(self) -> Tensor:
        """For counting. It is false where nothing is known, so report ``verdicts`` instead."""
        return self.p_value < UNFAMILIAR_BELOW

    @property
    def verdicts(self) -> list[bool | None]:
        """Whether each is unfamiliar, or ``None`` where that cannot be judged."""
        return [None if math.isnan(p) else p < UNFAMILIAR_BELOW for p in self.p_value.tolist()]

    def by_image(self) -> list[OodScore]:
        columns = [each.tolist() for each in vars(self).values()]
        return [OodScore(*row) for row in zip(*columns, self.verdicts, strict=True)]


@dataclass(frozen=True, eq=False)
class ConflictProfile:
    """More about the calibration images, for looking into CLEAR. No score depends on it.

    Attributes:
        raw: The raw conflicts of which the reference is a quantile, sorted.
        diagnostics: A row per layer, from ``clear.fit.diagnose``.
    """

    raw: Tensor
    diagnostics: Tensor


@dataclass(frozen=True, eq=False)
class Calibration:
    """The statistics of in-distribution images under one network.

    Attributes:
        geometries: By layer name, in the order of the forward pass.
        centre, spread: Held-out mean and deviation of each of the ``log_signals``.
        reference: The raw conflict r up to which evidence is left alone.
        held_out: The calibration images' ``ood_score``, each scored without its own fold, sorted.
        profile: Missing in a bundle of format version 1.
    """

    settings: Settings
    geometries: Mapping[str, Geometry]
    centre: Tensor
    spread: Tensor
    reference: float
    held_out: Tensor
    profile: ConflictProfile | None = None

    def score(self, seen: Observations) -> OodScores:
        """Compare images with the calibration data."""
        return self.score_conflicts(
            layer_conflicts(self.geometries, seen, self.settings), seen.evidence
        )

    def score_conflicts(self, conflicts: Tensor, evidence: Tensor) -> OodScores:
        """The scores that follow from ``(N, layers)`` raw conflicts."""
        conflict = bounded_conflict(self.raw_conflict(conflicts, evidence), self.reference)
        scale = evidence_scale(conflict, self.settings.delta)
        if self.settings.preset == "paper":
            ood_score = differential_entropy(evidence * scale[:, None])
        else:
            standard = self.standardised(conflicts, evidence)
            weight = CLUSTERED_EVIDENCE_WEIGHT if self.settings.clustered else 1
            ood_score = standard[:, :-1].mean(1) + weight * evidence_outlier_score(standard[:, -1])
        return OodScores(conflict, scale, ood_score, self._p_value(ood_score))

    def raw_conflict(self, conflicts: Tensor, evidence: Tensor) -> Tensor:
        """One raw conflict from several layers': exp(σ·z), with z their mean standardised log."""
        if self.settings.preset == "paper":
            return conflicts[:, -1]
        return (self.spread[-2] * self.standardised(conflicts, evidence)[:, :-1].mean(1)).exp()

    def standardised(self, conflicts: Tensor, evidence: Tensor) -> Tensor:
        """The ``log_signals``, in deviations from the calibration images' mean."""
        return (log_signals(conflicts, evidence) - self.centre) / self.spread

    def expected_conflicts(self, latents: Mapping[str, Tensor], groups: Tensor) -> Tensor:
        """``(N, layers)`` raw conflicts with no sampling, and so with a gradient."""
        conflicts = [
            expected_conflict(geometry, latents[layer].cpu().double(), groups, self.settings.tau)
            for layer, geometry in self.geometries.items()
        ]
        return torch.stack(conflicts, dim=1)

    def deviation(self, latents: Mapping[str, Tensor], groups: Tensor) -> Tensor:
        """``(N,)`` z: the layers' mean standardised log conflict, with its gradient."""
        logs = self.expected_conflicts(latents, groups).clamp(min=1e-300).log()
        return ((logs - self.centre[:-1]) / self.spread[:-1]).mean(1)

    def _p_value(self, ood_score: Tensor) -> Tensor:
        """Conformal: (1 + #{held-out scores ≥ this one}) / (n + 1)."""
        count = len(self.held_out)
        if count < MIN_HELD_OUT:
            return torch.full_like(ood_score, torch.nan)
        at_least = count - torch.searchsorted(self.held_out, ood_score.contiguous())
        return (1 + at_least).double() / (count + 1)


class _Uncalibrated(Calibration):
    """With no ordinary images to compare with, evidence stays, and only its lack is scored."""

    def score(self, seen: Observations) -> OodScores:
        lack = log_signals(seen.evidence[:, :0], seen.evidence)[:, -1]
        return OodScores(torch.zeros_like(lack), torch.ones_like(lack), lack, self._p_value(lack))


UNCALIBRATED = _Uncalibrated(Settings(), {}, torch.empty(0), torch.empty(0), 1.0, torch.empty(0))
