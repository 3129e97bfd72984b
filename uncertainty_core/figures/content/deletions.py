"""Deletion curves beside their controls (UAM figure 5)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from uncertainty_core.analysis.deletion import RANDOM, SHARES, Deletion, Direction, MapName
from uncertainty_core.figures.content.blocks import (
    Chart,
    Charts,
    FigureContent,
    Legend,
    Marker,
    ResultFigure,
    Series,
    Text,
)
from uncertainty_core.figures.content.explanations import heading
from uncertainty_core.figures.content.map_panels import map_panel
from uncertainty_core.figures.content.panels import NEUTRAL, Panel, class_colour
from uncertainty_core.figures.content.words import unfamiliar_note
from uncertainty_core.maps import MAPS

SCORED_ON = {"belief": "Belief", "vacuity": "1 − vacuity", "dissonance": "Dissonance"}
MARKERS: tuple[Marker, ...] = get_args(Marker)


def deletion_figure(deletion: Deletion, headline: MapName = "belief") -> ResultFigure[Deletion]:
    """The title is about the ``headline`` map, and the caption about all of them."""
    results, methods = list(deletion.results.values()), list(deletion.results)
    measured = headline if headline in deletion.curves else "belief"
    charts = [_all_methods(deletion, name) for name in deletion.curves]
    stories = {name: deletion_story(deletion, name) for name in deletion.curves}
    story, origin = stories.pop(headline, None) or stories.pop("belief"), results[0].origin
    rest = " ".join([*stories.values(), *unfamiliar_note(results[0].latent.unfamiliar)])
    caption = (
        f"Deletion curves of the model {origin.model_name} on one image, for the maps of "
        f"{', '.join(methods)}. Pixels are replaced by the fill colour, the most relevant first "
        "(MoRF, solid) or the least (LeRF, dashed). Grey lines are controls that ignore the model. "
        f"The legend has the {measured} map's AOPC for MoRF, and Δ, its lead over that for LeRF. "
        f"{story} {rest} {origin.notice}"
    )
    arrays = {
        f"{name}_{order.lower().replace(' ', '_')}": curves.of(name)
        for name, by_order in deletion.curves.items()
        for order, curves in by_order.items()
    }
    drawn = Charts(charts, 0.8), _legend(deletion, measured)
    blocks: FigureContent = [*heading(story, results), *drawn, Text(rest, "note")]
    tables = {"areas": deletion.table()}
    return ResultFigure(
        "deletion", deletion, blocks, caption.strip(), tables, {"shares": SHARES} | arrays
    )


def deletion_story(deletion: Deletion, name: MapName, method: str = "") -> str:
    """Whether that method's map, or the best, beats the better control by ΔAOPC as printed."""
    sign = -1 if name == "vacuity" else 1  # its brightest pixels should matter least
    gaps = {x: round(each.areas(name)["ΔAOPC"], 2) + 0 for x, each in deletion.curves[name].items()}
    ranked = sorted(gaps, key=lambda order: -sign * gaps[order])
    best, *others = (
        order for order in ranked if order in ([method] if method else deletion.results)
    )
    control = next(order for order in ranked if order not in deletion.results)
    lead = round(sign * (gaps[best] - gaps[control]), 2)
    outcome = "beats" if lead > 0.02 else "barely beats" if lead > 0 else "does not beat"
    who = f"The best {name} map, by {best}," if others else f"The {name} map by {best}"
    return (
        f"{who} {outcome} {control.lower()}: ΔAOPC {gaps[best]:.2f} against {gaps[control]:.2f}"
        f"{', where lower is better' if sign < 0 else ''}."
    )


def deletion_charts(deletion: Deletion, method: str, cursor: float | None = None) -> list[Chart]:
    names = [name for name, by_order in deletion.curves.items() if method in by_order]
    return [replace(_chart(deletion, name, method), cursor=cursor) for name in names]


def deletion_panels(
    deletion: Deletion, method: str, name: MapName, fill: Sequence[float], step: int
) -> list[Panel]:
    """The map, and the image at ``step`` of each of its curves."""
    result = deletion.results[method]
    curves = deletion.curves[name][method]
    titles = {"MoRF": "Most relevant gone", "LeRF": "Least relevant gone"}
    return [
        replace(map_panel(result, name), title="The map", subtitle=method),
        *(
            Panel(
                titles[direction],
                f"{SCORED_ON[name].lower()} {scores[step]:.2f}",
                curves.picture(result.image, fill, direction, step),
            )
            for direction, scores in zip(get_args(Direction), curves.of(name), strict=True)
        ),
    ]


def _line(deletion: Deletion, order: str) -> Series:
    """How one order is drawn in every chart, with no points yet."""
    if order not in deletion.results:
        return Series(order, [], [], NEUTRAL, "dot" if order == RANDOM else "solid")
    rank = list(deletion.results).index(order)
    return Series(order, [], [], class_colour(rank), marker=MARKERS[rank % len(MARKERS)], size=5)


def _all_methods(deletion: Deletion, name: MapName) -> Chart:
    series = []
    for order, curves in reversed(list(deletion.curves[name].items())):  # the controls go beneath
        line, (most, least) = replace(_line(deletion, order), x=100 * SHARES), curves.of(name)
        series.append(replace(line, name=f"{order}, MoRF", y=most))
        if order != RANDOM:
            series.append(replace(line, name=f"{order}, LeRF", y=least, dash="dash", marker=None))
    title, limits = f"{name.capitalize()} map", (-0.03, 1.03)
    return Chart(title, "Pixels removed, %", SCORED_ON[name], series, limits, own_legend=False)


def _legend(deletion: Deletion, name: MapName) -> Legend:
    lines = []
    for order, curves in deletion.curves[name].items():
        areas = {key: round(value, 2) + 0 for key, value in curves.areas(name).items()}
        about = f"{order}: {name} AOPC {areas['AOPC MoRF']:.2f}, Δ {areas['ΔAOPC']:.2f}"
        lines.append(replace(_line(deletion, order), name=about.replace(" -", " −")))
    return Legend([*lines, Series("Dashed: least relevant first", [], [], NEUTRAL, "dash")])


def _chart(deletion: Deletion, name: MapName, method: str) -> Chart:
    by_order, colour, x = deletion.curves[name], MAPS[name].quantity.colour, 100 * SHARES
    blind = next(order for order in by_order if order not in (RANDOM, *deletion.results))
    own, guess, random = (by_order[order].of(name) for order in (method, blind, RANDOM))
    word = blind.split()[0]
    series = [
        Series("Map, MoRF", x, own[0], colour, "solid", "circle", 4),
        Series("Map, LeRF", x, own[1], colour, "dash", "circle", 4),
        Series(f"{word}, MoRF", x, guess[0], NEUTRAL, "solid"),
        Series(f"{word}, LeRF", x, guess[1], NEUTRAL, "dash"),
        Series("Random", x, random[0], NEUTRAL, "dot"),
    ]
    return Chart(
        f"{name.capitalize()} map", "Pixels removed, %", SCORED_ON[name], series, (-0.03, 1.03)
    )
