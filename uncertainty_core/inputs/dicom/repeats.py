"""Sort parallel planes into frames, so that no volume mixes echoes, time points or the like."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from uncertainty_core.errors import counted
from uncertainty_core.inputs.dicom import dimensions
from uncertainty_core.inputs.dicom.dimensions import DIMENSIONS, TIME_POINT, Dimension, Value
from uncertainty_core.inputs.dicom.planes import Plane

SAME_PLACE_MM = 0.01
FEW = 3  # up to this many values of a dimension are incomplete volumes, and not one for each slice

_BY_NUMBER = (
    "The headers do not say which of the images at one position belong together, so they were "
    "matched by their times and numbers."
)

Places = Mapping[Plane, int]
"""Each plane's position, counted along the stack."""
PlanesByValue = dict[Value, list[Plane]]


@dataclass(frozen=True)
class SeriesFrame:
    """The planes of one volume, with what tells it from the others and what was assumed."""

    planes: list[Plane]
    titles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def split_into_frames(planes: list[Plane]) -> list[SeriesFrame]:
    planes = sorted(_without_copies(planes), key=lambda plane: plane.order)
    if planes[0].mosaic:
        return _mosaics(planes)
    places = _places(planes)
    count = max(places.values()) + 1
    frames = _in_order(list(_split(SeriesFrame(planes), places)), places)
    for index, frame in enumerate(frames):
        notes = [*frame.notes, *_differences(frame.planes)]
        if len(frames) > 1 and len(frame.planes) < count and planes[0].position is not None:
            notes.append(
                f"This frame has images at {len(frame.planes):,} of the series' {count:,} "
                "positions: some may be missing."
            )
        frame.planes.sort(key=places.__getitem__)
        frames[index] = replace(frame, notes=(*notes,))
    return frames


def _differences(planes: list[Plane]) -> Iterator[str]:
    for dim in DIMENSIONS:
        if dim.defining and dim is not TIME_POINT:
            titles = [*_titles(dim, _by_value(dim, planes).keys() - {()}).values()]
            if len(titles) > 1:
                yield f"The slices differ, from {titles[0]} to {titles[-1]}."


def _without_copies(planes: list[Plane]) -> Iterator[Plane]:
    """Some anonymisers give every file one UID, so a copy must be alike in all else too."""

    def identity(plane: Plane) -> Hashable:
        position = () if plane.position is None else tuple(plane.position.tolist())
        return plane.header.get("SOPInstanceUID") or id(plane), position, plane.order, plane.tile

    for group in _grouped(planes, identity).values():
        if len(group) == 1:
            yield group[0]
        else:
            yield from {tuple(dim.of(p) for dim in DIMENSIONS): p for p in group}.values()


def _places(planes: list[Plane]) -> Places:
    """Planes without a position each have a place of their own."""
    directions = planes[0].directions
    if directions is None:
        return {plane: index for index, plane in enumerate(planes)}
    heights = {plane: float(plane.position @ directions[2]) for plane in planes}
    places, place, start = {}, 0, min(heights.values())
    for plane in sorted(planes, key=heights.__getitem__):
        if heights[plane] - start > SAME_PLACE_MM:
            place, start = place + 1, heights[plane]
        places[plane] = place
    return places


def _mosaics(planes: list[Plane]) -> list[SeriesFrame]:
    """Each file is a volume, even if the scanner followed the head from one to the next."""
    files = list(_grouped(planes, lambda plane: plane.file).values())
    frames = [SeriesFrame(sorted(tiles, key=_places(tiles).__getitem__)) for tiles in files]
    told: list[tuple[Value, ...]] = [()] * len(frames)
    for dim in DIMENSIONS:
        if len(set(told)) == len(frames):
            break
        values = [dim.of(tiles[0]) for tiles in files]
        finer = [(*before, value) for before, value in zip(told, values, strict=True)]
        if len(set(finer)) > len(set(told)):
            told, titles = finer, _titles(dim, set(values))
            frames = [
                replace(frame, titles=(*frame.titles, titles[value]))
                for frame, value in zip(frames, values, strict=True)
            ]
    return frames


def _split(frame: SeriesFrame, places: Places) -> Iterator[SeriesFrame]:
    planes = frame.planes
    one_place = max(places.values()) == 0  # a cine of one slice, or positions that were wiped
    repeated = not one_place and _depth(planes, places) > 1
    tries = [(dim, _by_definition) for dim in DIMENSIONS if dim.defining]
    if repeated:
        tries += [(dim, _by_repeats) for dim in DIMENSIONS]
    for dim, divide in tries:
        if parts := divide(dim, planes, places):
            titles = _titles(dim, parts)
            for value in titles:
                yield from _split(SeriesFrame(parts[value], (*frame.titles, titles[value])), places)
            return
    yield from _by_number(frame, places) if repeated else [frame]


def _by_definition(dim: Dimension, planes: list[Plane], places: Places) -> PlanesByValue:
    """The planes by a defining dimension, unless it only changes from slice to slice."""
    parts, exact = _by_value(dim, planes), _grouped(planes, dim.of)
    if len(parts.keys() - {()}) < 2:
        return {}
    if max(places.values()) == 0:
        is_cine = dim is TIME_POINT and len(planes) < 2 * len(parts)
        return {} if is_cine else parts
    by_slice = (
        (len(exact) > FEW or dim in (TIME_POINT, dimensions.INVERSION_TIME))
        and _spread(exact.values(), places).total() < 2 * len(exact)
        and max(_spread(parts.values(), places).values()) < len(parts)
    )
    return {} if by_slice else parts


def _by_value(dim: Dimension, planes: list[Plane]) -> PlanesByValue:
    """Values within the dimension's tolerance count as the least of them."""
    parts: PlanesByValue = {}
    least: Any = ()
    for value, alike in sorted(_grouped(planes, dim.of).items()):
        if not (dim.tolerance and least and value[0] - least[0] <= dim.tolerance * abs(least[0])):
            least = value
        parts.setdefault(least, []).extend(alike)
    return parts


def _by_repeats(dim: Dimension, planes: list[Plane], places: Places) -> PlanesByValue:
    parts = _grouped(planes, dim.of)
    return parts if _are_repeats(list(parts.values()), places) else {}


def _are_repeats(parts: list[list[Plane]], places: Places) -> bool:
    """Whether the parts cover the same positions, unlike slices, or slabs that overlap."""
    spread = _spread(parts, places)
    if len(parts) < 2 or max(spread.values()) < len(parts):
        return False
    shared = sum(count > 1 for count in spread.values())
    widest = max(len({places[plane] for plane in part}) for part in parts)
    return 2 * shared >= len(spread) or widest == len(spread)


def _by_number(frame: SeriesFrame, places: Places) -> list[SeriesFrame]:
    """Repeats that no dimension names: the first at each position, then the second, and so on."""
    rank = {p: (*(dim.of(p) for dim in dimensions.RISING), p.order) for p in frame.planes}
    piles = list(_grouped(sorted(rank, key=rank.__getitem__), places.__getitem__).values())
    depths = Counter(map(len, piles))
    usual = max(depths, key=lambda depth: (depths[depth], depth))
    # A file that was sent twice may have got a new UID.
    piles = [
        list({rank[p]: p for p in pile[::-1]}.values())[::-1]
        if len(pile) > usual <= len({rank[p] for p in pile})
        else pile
        for pile in piles
    ]
    parts = []
    if len({len(pile) for pile in piles}) > 1:
        parts = _by_counting([plane for pile in piles for plane in pile], places)
    # Where an image is missing, there is no telling which repeats the others are.
    full = [pile for pile in piles if len(pile) >= usual]
    parts = parts or [[pile[index] for pile in full] for index in range(usual)]
    notes = [_BY_NUMBER] if len(parts) > 1 else []
    if left_out := len(frame.planes) - sum(map(len, parts)):
        cause = "another has the same position"
        if len(full) < len(piles):
            cause = "a repeat is missing at that position, and nothing tells which"
        notes.append(f"Left out: {counted(left_out, 'image')}, because {cause}.")
    return [
        SeriesFrame(part, (*frame.titles, f"repeat {n}") if parts[1:] else frame.titles, (*notes,))
        for n, part in enumerate(parts, 1)
    ]


def _by_counting(planes: list[Plane], places: Places) -> list[list[Plane]]:
    """Repeats with gaps, if their numbers run through each volume, or each position, in turn."""
    depth, count = _depth(planes, places), max(places.values()) + 1
    one_file = len({plane.file for plane in planes}) == 1
    number = {plane: plane.frame + 1 if one_file else plane.order[-2] for plane in planes}
    guesses = [{p: number[p] - step * places[p] for p in planes} for step in (1, -1, depth, -depth)]
    guesses.append({p: (number[p] - 1) // count for p in planes})  # slices in any order
    for guess in guesses:
        parts = [part for _, part in sorted(_grouped(planes, guess.__getitem__).items())]
        if _are_repeats(parts, places) and all(_depth(part, places) == 1 for part in parts):
            return parts
    return []


def _in_order(frames: list[SeriesFrame], places: Places) -> list[SeriesFrame]:
    """As the scanner numbered them, if it did so alike at every position. Partial ones go last."""
    orders = [{places[plane]: plane for plane in frame.planes} for frame in frames]
    turn = {plane: (plane.order, index) for index, plane in enumerate(places)}
    rankings = {
        tuple(sorted(range(len(frames)), key=[turn[each[place]] for each in orders].__getitem__))
        for place in set.intersection(*map(set, orders))
    }
    if len(rankings) == 1:
        frames = [frames[index] for index in rankings.pop()]
    most = max(len(frame.planes) for frame in frames)
    return sorted(frames, key=lambda frame: 2 * len(frame.planes) <= most)


def _titles(dim: Dimension, values: Iterable[Value]) -> dict[Value, str]:
    """The values' names, from the least, or from the magnitude."""
    titles = {}
    for rank, value in enumerate(sorted(values, key=lambda x: (x != ("magnitude",), x)), 1):
        text = " x ".join(x if isinstance(x, str) else f"{x:g}" for x in value)
        title = dim.title.format(value=text, rank=rank)
        titles[value] = title if value or "{rank}" in dim.title else "unlabelled"
    return titles


def _depth(planes: list[Plane], places: Places) -> int:
    """The most planes at one position."""
    return max(Counter(places[plane] for plane in planes).values())


def _spread(parts: Iterable[list[Plane]], places: Places) -> Counter[int]:
    """How many of the parts are at each position."""
    return Counter(place for part in parts for place in {places[plane] for plane in part})


def _grouped(planes: Iterable[Plane], key: Callable[[Plane], Hashable]) -> dict[Any, list[Plane]]:
    groups = defaultdict(list)
    for plane in planes:
        groups[key(plane)].append(plane)
    return dict(groups)
