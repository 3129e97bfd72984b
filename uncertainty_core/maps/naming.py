"""What may be said of an image: the names that are sure, the one that is hedged, and the unknown.

The verdict, the names on the picture, ``result.regions`` and the class list all come from here.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.clear.calibration import OodScore
from uncertainty_core.evidence import opinion, regions
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.maps.local import PAIRED_CLASSES, LocalOpinions
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD, Map

MOST_NAMED = 6
CONFIDENT = 0.8  # a whole image's belief
LEAST_KEPT = 0.5  # of its evidence, by CLEAR
VACUOUS = 0.5
LEAST_DOUBTED = 0.025  # of the image, for a doubt to be spoken of
RIVALRY = 0.3  # a second class's belief over the first's, for both to be named
LEAST_GUESSED = 0.4  # the belief in one guess, or in two together
THING_INTEREST = 4  # a doubtful object matters as much as background this many times its size
LEAST_MAIN = 0.08  # of the image, with its middle counted most

REASONS = ("little", "it does not know this", "it could be the rival")

# A classifier was never taught where things are, so a name needs far more than a segmenter's.
CANDIDATES = 10  # of the whole image's classes; a stray one can hold any patch of clutter
LEAST_BESIDE_OTHERS = 0.08  # of the image, surely held
LEAST_PEAK = 0.85
SAME_OBJECT = 0.5  # the correlation of two classes' evidence, above which they claim one object


@dataclass(frozen=True)
class NamedRegion:
    """A class's ``share`` of the image, and the mean opinion there."""

    index: int
    share: float
    belief: float
    vacuity: float
    dissonance: float


@dataclass(frozen=True)
class Naming:
    """The classes that the words may name.

    Attributes:
        plain: The regions that are named without a hedge, the largest first.
        hedged: Guesses. For a segmenter, the first leads in one part, and any other is its rival.
        has_unknown: Whether a sizeable part is like nothing that a segmenter knows.
        main_is_unknown: Whether that part outweighs every object that is named.
    """

    plain: tuple[NamedRegion, ...] = ()
    hedged: tuple[NamedRegion, ...] = ()
    has_unknown: bool = False
    main_is_unknown: bool = False


def name_regions(places: LocalOpinions, whole: Opinion, latent: OodScore) -> Naming:
    """It is the same whether the maps are drawn before CLEAR or after."""
    if places.clear is not None:
        return _of_segmenter(places.after_clear(latent.scale))
    ranked = np.argsort(-whole.belief, kind="stable")[:CANDIDATES].tolist()
    if not places.readout.has_rivals:
        sure, likely = ([_region(places, k) for k in x] for x in labels_seen(whole, latent))
        return Naming(tuple(sure[:MOST_NAMED]), tuple(likely[:MOST_NAMED]))
    if ranked[0] == places.ground:
        return Naming()
    if is_plain(whole, latent):
        named = [_region(places, index) for index in _distinct_things(places, ranked)]
        return Naming(tuple(sorted(named, key=lambda each: -each.share)))
    guesses = [k for k in rivals(whole) or ranked[:1] if k != places.ground]
    return Naming(hedged=tuple(_region(places, index) for index in guesses))


def labels_seen(whole: Opinion, latent: OodScore) -> tuple[list[int], list[int]]:
    """A multi-label model's sure labels, and those that may be there."""
    ranked = np.argsort(-whole.belief, kind="stable").tolist()
    is_trusted = not latent.unfamiliar and latent.scale >= LEAST_KEPT
    sure = [k for k in ranked if is_trusted and whole.belief[k] >= CONFIDENT]
    return sure, [k for k in ranked if k not in sure and whole.belief[k] > 1 - CONFIDENT]


def rivals(whole: Opinion) -> list[int]:
    """The classes that share a whole image's belief, if there are several."""
    ranked = np.argsort(-whole.belief, kind="stable")
    believed = ranked[whole.belief[ranked] > DISSONANCE_THRESHOLD].tolist()
    return believed if believed[1:] else []


def is_plain(whole: Opinion, latent: OodScore) -> bool:
    """Whether a classifier's answer may be named without a hedge."""
    is_trusted = not latent.unfamiliar and latent.scale >= LEAST_KEPT
    return is_trusted and whole.belief.max() >= CONFIDENT and not rivals(whole)


def reasons_for_doubt(belief: Map, vacuity: Map) -> NDArray[np.int32]:
    """For each pixel with that highest ``belief``, an index into ``REASONS``."""
    by_rivals = 1 - belief - vacuity
    return np.select([belief > regions.SURE, vacuity > by_rivals], [0, 1], 2).astype(np.int32)


def _distinct_things(places: LocalOpinions, candidates: list[int]) -> list[int]:
    """The first class, and others that hold a large region, less mere rivals for one place."""
    logs, kept = places.evidence.clamp(min=1e-30).log(), candidates[:1]
    for index in candidates[1:]:
        own = places.beliefs[..., index]
        if (own > regions.SURE).float().mean() < LEAST_BESIDE_OTHERS or own.max() < LEAST_PEAK:
            continue
        pairs = (logs[..., [index, other]].flatten(0, 1).T for other in kept)
        if all(torch.corrcoef(pair)[0, 1] < SAME_OBJECT for pair in pairs):
            kept.append(index)
    return kept[:MOST_NAMED]


def _of_segmenter(places: LocalOpinions) -> Naming:
    beliefs, count = places.beliefs, places.beliefs.shape[-1]
    (top, leader), shares = beliefs.max(-1), regions.sure_shares(beliefs, places.things)
    is_thing = regions.thing_mask(count, places.things)
    sure = [k for k in shares.argsort(descending=True, stable=True).tolist() if shares[k]]
    kept = [*sure[:1], *sorted(sure[1:], key=lambda k: not is_thing[k])][:MOST_NAMED]

    unknown, middle = opinion.vacuity(places.evidence) > VACUOUS, _towards_middle(top.shape)
    named = [middle[(leader == k) & (top > regions.SURE)].sum().item() for k in sure if is_thing[k]]
    # A blurred ground may be strange too, but it does not outweigh the bird before it.
    rival = unknown & is_thing[leader] if named else unknown
    is_main = middle[rival].sum().item() > max([LEAST_MAIN, *named])
    has_unknown = is_main or unknown.float().mean().item() > LEAST_DOUBTED
    hedged = () if has_unknown else _guesses(places, ~unknown, sure)  # one doubt is said
    plain = tuple(_region(places, index) for index in sure if index in kept)
    return Naming(plain, hedged, has_unknown, is_main)


def _guesses(places: LocalOpinions, known: Tensor, sure: list[int]) -> tuple[NamedRegion, ...]:
    """For the doubtful part that matters most: the class that leads there, and any close rival."""
    count, leader = places.beliefs.shape[-1], places.beliefs.argmax(-1)
    interest = leader[known].bincount(minlength=count) / leader.numel()
    interest /= torch.where(regions.thing_mask(count, places.things), 1, THING_INTEREST)
    interest[[*sure, *([] if places.ground is None else [places.ground])]] = 0
    least = LEAST_DOUBTED if places.ground is None else regions.LEAST_LONE_SHARE
    for index in sorted((interest >= least).nonzero()[:, 0].tolist(), key=lambda k: -interest[k]):
        part = known & (leader == index)
        best, pair = places.beliefs[part].mean(0).topk(2)
        if best[is_named := best >= RIVALRY * best[0]].sum() >= LEAST_GUESSED:
            return tuple(_region(places, k, part) for k in pair[is_named].tolist())
    return ()


def _region(places: LocalOpinions, index: int, part: Tensor | None = None) -> NamedRegion:
    part = regions.region_weights(places.beliefs, index) > 0 if part is None else part
    evidence = places.contest(index)[part]
    sample = evidence[:: len(evidence) // 256 + 1]
    return NamedRegion(
        index,
        share=part.float().mean().item(),
        belief=places.beliefs[..., index][part].mean().item(),
        vacuity=opinion.vacuity(evidence).mean().item(),
        dissonance=opinion.dissonance(sample, PAIRED_CLASSES).mean().item(),
    )


def _towards_middle(grid: torch.Size) -> Tensor:
    """Weights that sum to 1, and fall to nothing at the image's edge."""
    rows, columns = (((torch.arange(side) + 0.5) * torch.pi / side).sin() for side in grid)
    return rows.outer(columns) / (rows.sum() * columns.sum())
