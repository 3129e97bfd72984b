"""Mosaics of four photos, in which the right place for each map is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from uncertainty_core.analysis.deletion import edges
from uncertainty_core.analysis.explain import check_request, explain_fitted
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.map_inputs import target_map
from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.attribution import AnyMethod, method_of
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image, Pixels, as_fitted, resize
from uncertainty_core.maps import ALWAYS
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress, pinned, renamed, silent
from uncertainty_core.tasks.classification.in_distribution import ood_warning

TILE = 160
MIN_BELIEF = 0.5
MAX_SCORED = 600
CHANCE = 0.25
CONTROL = "Edges alone"

Recognised = dict[int, list[Item]]
"""By class, the photos that the model gets right with some confidence."""


@dataclass(frozen=True, eq=False)
class Mosaic:
    """``map`` should point at ``tile``, counted row by row. For belief, it is ``target``'s map."""

    image: Image
    map: Literal["belief", "vacuity", "dissonance"]
    tile: int
    target: int | None = None


def mosaic_study(
    model: Model,
    data: Dataset,
    foreign: Sequence[Dataset],
    methods: Sequence[AnyMethod],
    count: int,
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row per test and method: the mean over ``count`` mosaics, and its standard error."""
    for method in methods:
        check_request(model, Options(method=method))
    if doubt := ood_warning(model, data):
        warn(doubt)
    photos, rows = recognised(model, data, seed, progress), []
    series = {"Named class": named_mosaics(photos, seed)}
    series |= {f"Tile from {each.name}": _with_foreign(photos, each, seed) for each in foreign}
    series["Blended tile"] = _with_blend(photos, seed)
    for name, mosaics in series.items():
        for done, mosaic in zip(range(count), mosaics, strict=False):
            report = pinned(progress, name, done / count)
            maps = {method_of(x).title: map_by(model, mosaic, x, seed, report) for x in methods}
            # Anyone would guess that a thing is where the edges are, and doubt where they are not.
            maps[CONTROL] = edges(mosaic.image) * (1 if mosaic.map == "belief" else -1)
            rows += [
                {"test": f"{name}: {what}", "method": title, "value": value}
                for title, values in maps.items()
                for what, value in judged(mosaic, values).items()
            ]
    cells = pd.DataFrame(rows).groupby(["test", "method"], sort=False)["value"]
    return cells.agg(mosaics="size", value="mean", SE="sem").reset_index().assign(chance=CHANCE)


def recognised(model: Model, data: Dataset, seed: int, progress: Progress) -> Recognised:
    known = np.flatnonzero(true_classes(model.spec, data) >= 0)
    rows = np.sort(np.random.default_rng(seed).permutation(known)[:MAX_SCORED])
    data = data.of(data.items[row] for row in rows)
    data, scores = score_dataset(model, data, progress=renamed(progress, "Choosing photos"))
    photos: Recognised = {}
    beliefs = belief(scores.evidence)
    for row, truth in enumerate(true_classes(model.spec, data).tolist()):
        if beliefs[row, truth] > MIN_BELIEF:
            photos.setdefault(truth, []).append(data.items[row])
    if len(photos) < 5:
        raise InputError(
            f"Mosaics need photos of five classes that {model.name} recognises, and {data.name} "
            f"has {len(photos)}. Give photos that are labelled with the model's classes."
        )
    return photos


def judged(mosaic: Mosaic, values: Map) -> dict[str, float]:
    """How well a map on the mosaic's grid points at the tile. Tiles that tie share the point."""
    tiles = values.reshape(2, TILE, 2, TILE).swapaxes(1, 2).reshape(4, -1).astype(np.float64)

    def wins(scores: np.ndarray) -> float:
        best = scores == scores.max()
        return float(best[mosaic.tile] / best.sum())

    if mosaic.map != "belief":
        return {f"has the highest mean {mosaic.map}": wins(tiles.mean(1))}
    share = tiles[mosaic.tile].sum() / tiles.sum() if tiles.any() else CHANCE
    return {"peak on its photo": wins(tiles.max(1)), "share of its map there": float(share)}


def map_by(model: Model, mosaic: Mosaic, method: AnyMethod, seed: int, progress: Progress) -> Map:
    fitted = model.spec.preprocessing.fit(as_fitted(mosaic.image.pixels))
    assert fitted.crop
    options = Options(method=method, target=mosaic.target, maps=ALWAYS, seed=seed)
    if mosaic.map == "belief":
        return fitted.crop.lay(target_map(model, fitted, options, progress))
    result = explain_fitted(model, fitted, options, progress=progress)
    return fitted.crop.lay(result.maps[mosaic.map])


def named_mosaics(photos: Recognised, seed: int) -> Iterator[Mosaic]:
    for classes, tiles, place in _draws(photos, seed):
        yield Mosaic(_joined(tiles), "belief", place, classes[place])


def _with_foreign(photos: Recognised, foreign: Dataset, seed: int) -> Iterator[Mosaic]:
    order = np.random.default_rng(seed).permutation(len(foreign))
    draws = _draws(photos, seed)
    while True:
        tile = None
        for _, image in foreign.of(foreign.items[row] for row in order).images():
            (_, tiles, place), tile = next(draws), _tile(image)
            tiles[place] = tile
            yield Mosaic(_joined(tiles), "vacuity", place)
        if tile is None:
            raise InputError(f"No image of {foreign.name} can be read. Check them.")


def _with_blend(photos: Recognised, seed: int) -> Iterator[Mosaic]:
    for _, tiles, place in _draws(photos, seed):
        tiles[place] = (tiles[place] + tiles[4]) / 2
        yield Mosaic(_joined(tiles), "dissonance", place)


def _draws(photos: Recognised, seed: int) -> Iterator[tuple[list[int], list[Pixels], int]]:
    """Without end: five different classes, a tile of each, and one of the four places."""
    random = np.random.default_rng(seed)
    while True:
        classes = random.choice(list(photos), 5, replace=False).tolist()
        items = (photos[each][random.integers(len(photos[each]))] for each in classes)
        yield classes, [_tile(item.read()) for item in items], int(random.integers(4))


def _tile(image: Image) -> Pixels:
    return np.broadcast_to(np.atleast_3d(resize(image.pixels, (TILE, TILE))), (TILE, TILE, 3))


def _joined(tiles: Sequence[Pixels]) -> Image:
    return Image(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:4])]))
