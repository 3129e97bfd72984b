"""Deletion curves (UAM §5.1.2): does removing what a map points at change what it is a map of?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, get_args

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Findings, Options, Request
from uncertainty_core.analysis.score import evidence_of, occluded_evidence
from uncertainty_core.bundles.model import Model
from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.readout import Readout
from uncertainty_core.inputs.image import Image, Pixels, to_grey
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.segmentation import Focus, focused
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, share_of, silent

MapName = Literal["belief", "vacuity", "dissonance"]
"""The maps of a quantity that the model puts out, so that a curve can follow it."""

Direction = Literal["MoRF", "LeRF"]
"""The most, or the least, relevant pixels first."""

MAP_NAMES: tuple[MapName, ...] = get_args(MapName)
SHARES = np.linspace(0, 1, 21)
RANDOM = "Random order"


@dataclass(frozen=True, eq=False)
class Curves:
    """What happens as pixels are removed in one order and in its reverse.

    Attributes:
        ranks: ``(H, W)``, 0 for the most relevant pixel.
        evidence: ``(2, steps, K)``, for MoRF and then LeRF.
    """

    ranks: NDArray[np.int64]
    evidence: Tensor
    readout: Readout

    def reversed(self) -> "Curves":
        return replace(self, ranks=self.ranks.max() - self.ranks, evidence=self.evidence.flip(0))

    def of(self, name: MapName) -> NDArray[np.float64]:
        """``(2, steps)``: belief in the class predicted at first, 1 − vacuity, or dissonance."""
        if name == "belief":
            return self.readout.beliefs(self.evidence)[..., self._predicted].numpy()
        if name == "vacuity":
            return 1 - opinion.vacuity(self.readout.contest(self.evidence, self._predicted)).numpy()
        return self._dissonance

    @property
    def _predicted(self) -> int:
        return int(self.evidence[0, 0].argmax())

    @cached_property
    def _dissonance(self) -> NDArray[np.float64]:
        """Kept, since with a thousand classes it takes a second."""
        return opinion.dissonance(self.readout.contest(self.evidence, self._predicted)).numpy()

    def areas(self, name: MapName) -> dict[str, float]:
        """AOPC, the quantity's mean fall, and AUPC, the area under it. Δ is MoRF − LeRF."""
        curves, areas = self.of(name), dict[str, float]()
        fall, under = (curves[:, :1] - curves).mean(1), np.trapezoid(curves, SHARES)
        for area, (most, least) in {"AOPC": fall, "AUPC": under}.items():
            areas |= {f"{area} MoRF": most, f"{area} LeRF": least, f"Δ{area}": most - least}
        return areas

    def picture(
        self, image: Image, fill: Sequence[float], direction: Direction, step: int
    ) -> Pixels:
        """``image`` as the model saw it at ``step``."""
        gone = _removed(self.ranks, direction, [step])[0, 0].numpy()
        mask = gone[..., None] if image.pixels.ndim == 3 else gone
        return np.where(mask, np.array(fill, np.float32), image.pixels)


@dataclass(frozen=True, eq=False)
class Deletion:
    """One image's curves, by map and then by what gave the order: a method, or a control."""

    results: Mapping[str, Findings]
    curves: Mapping[MapName, Mapping[str, Curves]]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"map": name, "order": order} | each.areas(name)
            for name, by_order in self.curves.items()
            for order, each in by_order.items()
        )


class DeletionRequest(Request[Deletion]):
    kind: Literal["deletion"] = "deletion"
    options: tuple[Options, ...] = (Options(),)
    headline: MapName = "belief"


def deletion_test(
    model: Model, image: Image, options: Sequence[Options], progress: Progress = silent
) -> Deletion:
    """Explain a fitted image under each of ``options``, and test the maps against the controls."""
    results = [explain_fitted(model, image, each, progress=progress) for each in options]
    return delete_by(model, results, MAP_NAMES, options[0].seed, progress)


def delete_by(
    model: Model,
    results: Sequence[Findings],
    names: Sequence[MapName],
    seed: int,
    progress: Progress,
) -> Deletion:
    """Test the named maps of one image's ``results``. A blank dissonance map is left out."""
    image, by_title = results[0].image, {r.origin.options.method_title: r for r in results}
    controls = {RANDOM: np.zeros(image.size, np.float32)} | _baseline_map(model, image)
    maps = {
        (name, title): result.maps[name]
        for name in names
        for title, result in by_title.items()
        if name != "dissonance" or result.maps.dissonance.any()
    }
    orders, given = [*maps.values(), *controls.values()], results[0].ingredients
    with focused(Focus(weights=given.target_region())):
        found = iter(deletion_curves(model, image, orders, seed, progress))
    own, baselines = dict(zip(maps, found, strict=False)), dict(zip(controls, found, strict=True))
    # For vacuity, the baseline is the reverse: where there is no ink and no edge.
    reversed_baselines = {title: each.reversed() for title, each in baselines.items()}
    curves = {
        name: {title: each for (of, title), each in own.items() if of == name}
        | (reversed_baselines if name == "vacuity" else baselines)
        for name in dict.fromkeys(name for name, _ in maps)
    }
    return Deletion(by_title, curves)


def deletion_curves(
    model: Model, image: Image, maps: Sequence[Map], seed: int = 0, progress: Progress = silent
) -> list[Curves]:
    """For each map, replace its pixels by the model's fill colour, a twentieth at a time."""
    picture, blank = stack([image]), model.spec.preprocessing.blank(image.size)
    ends = evidence_of(model, torch.cat([picture, blank]))  # the same for every curve
    first, last = (end.expand(2, 1, -1) for end in ends)
    inner, curves = range(1, len(SHARES) - 1), []
    for done, each in enumerate(maps):
        ranks = _ranks(each, seed ^ int(image.digest[:8], 16))
        masks = torch.cat([_removed(ranks, direction, inner) for direction in get_args(Direction)])
        tick = partial(share_of(progress, done, 1, len(maps)), "Removing pixels")
        middle = occluded_evidence(model, image, masks, tick).unflatten(0, (2, -1))
        curves.append(Curves(ranks, torch.cat([first, middle, last], dim=1), model.spec.readout))
    return curves


def _ranks(values: Map, seed: int) -> NDArray[np.int64]:
    """Highest first, with ties broken by a seeded shuffle."""
    shuffled = np.random.default_rng(seed).permutation(values.size)
    order = shuffled[np.argsort(-values.ravel()[shuffled], kind="stable")]
    return order.argsort().reshape(values.shape)


def _removed(ranks: NDArray[np.int64], direction: Direction, steps: Sequence[int]) -> Tensor:
    """``(steps, 1, H, W)`` masks of the pixels that are gone."""
    counts = np.rint(SHARES[list(steps)] * ranks.size)[:, None, None, None]
    return torch.from_numpy((ranks if direction == "MoRF" else ranks.size - 1 - ranks) < counts)


def _baseline_map(model: Model, image: Image) -> dict[str, Map]:
    """A baseline order, which needs no model."""
    if not any(model.spec.preprocessing.fill):
        return {"Brightness alone": to_grey(image.pixels)}
    return {"Edges alone": edges(image)}


def edges(image: Image) -> Map:
    grey = to_grey(image.pixels)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    return np.hypot(across, down).astype(np.float32)
