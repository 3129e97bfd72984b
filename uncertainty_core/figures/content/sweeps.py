"""A sweep: its curves above a film strip (UAM figure 4), and its animation."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from uncertainty_core.analysis.sweep import Sweep
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content.blocks import (
    Chart,
    Charts,
    FigureContent,
    Marker,
    ResultFigure,
    Row,
    Series,
    Text,
    ranked_line,
)
from uncertainty_core.figures.content.explanations import SCALES, heading
from uncertainty_core.figures.content.map_panels import INPUT, main_panels
from uncertainty_core.figures.content.panels import DISSONANCE, VACUITY, Panel, Quantity, shorten
from uncertainty_core.figures.content.redaction import with_cut
from uncertainty_core.figures.content.words import answer, by_method, method_title, weighing

STRIP_FRAMES = 7
MAX_CLASSES = 6
UNIT = (-0.03, 1.12)


def sweep_figure(sweep: Sweep) -> ResultFigure[Sweep]:
    first, frames = sweep.frames[0], sweep.frames
    charts = sweep_charts(sweep)
    scales = [panel for panel in _panels(sweep, 0).values() if panel.has_bar]
    blocks: FigureContent = [
        *heading(sweep_story(sweep), frames, method_title(first), sweep.note),
        Charts(charts, shape=0.6),
        *film_strip(sweep),
        Row([replace(x, subtitle="") for x in scales], max(3, len(scales)), pictures=False),
        Text(strip_note(sweep), "note"),
    ]
    film: list[FigureContent] = [
        [
            Text(f"{sweep.change.title}, {label_of(sweep, index)}: {answer(frame)}", "heading"),
            Text(first.origin.notice, "notice"),
            Row(list(_panels(sweep, index).values()), 1 + len(frame.origin.options.shown)),
            Charts([replace(chart, cursor=sweep.amounts[index]) for chart in charts[::2]], 0.4),
        ]
        for index, frame in enumerate(frames)
    ]
    caption = (
        f"{sweep.change.title} from {label_of(sweep, 0)} to {label_of(sweep, -1)}, under the model "
        f"{first.origin.model_name}. Top: class probabilities, vacuity and dissonance, before and "
        f"after CLEAR. Below: the input and its maps {by_method(first)}. {sweep_story(sweep)} "
        f"{sweep.note} {strip_note(sweep)} {SCALES} {first.origin.notice}"
    )
    arrays = {name: np.stack([frame.maps[name] for frame in frames]) for name in first.maps}
    cuts = dict.fromkeys(arrays, sweep.cut) if sweep.cut and not first.ingredients.is_local else {}
    arrays |= {
        "amounts": np.array(sweep.amounts),
        "evidence": np.stack([frame.opinion.evidence for frame in frames]),
        "adjusted_evidence": np.stack([frame.adjusted.evidence for frame in frames]),
    }
    caption, tables = " ".join(caption.split()), {"frames": sweep.table()}
    return ResultFigure("sweep", sweep, blocks, caption, tables, arrays, film, cuts=cuts)


def label_of(sweep: Sweep, index: int) -> str:
    return sweep.change.label.format(sweep.amounts[index])


def sweep_story(sweep: Sweep) -> str:
    """What the answer does, in a sentence."""
    runs = [
        "unfamiliar" if x.latent.unfamiliar else f"“{shorten(x.label, 24)}”" for x in sweep.frames
    ]
    steps = [name for name, _ in groupby(runs)]
    if len(steps) == 1:
        return f"The image stays {steps[0]} throughout."
    shown = steps if len(steps) <= 5 else [*steps[:2], "…", *steps[-2:]]
    return f"The image goes from {' to '.join(shown)}.".replace(" to … to ", ", and on, to ")


def sweep_charts(sweep: Sweep) -> list[Chart]:
    x, classes = sweep.amounts, sweep.frames[0].origin.classes
    before, after = ([getattr(f, when) for f in sweep.frames] for when in ("opinion", "adjusted"))
    peaks = np.max([each.probability for each in before], axis=0)
    drawn = [k for k in np.argsort(-peaks)[:MAX_CLASSES] if peaks[k] >= min(0.25, peaks.max())]

    def probabilities(title: str, opinions: list[Opinion]) -> Chart:
        series = [
            ranked_line(rank, shorten(classes[k], 16), x, [o.probability[k] for o in opinions])
            for rank, k in enumerate(drawn)
        ]
        return Chart(title, sweep.change.axis, "", series, UNIT, keyed=True)

    def doubt(quantity: Quantity, marker: Marker | None) -> list[Series]:
        name, colour = quantity.name, quantity.colour
        plain, adjusted = ([getattr(o, name.lower()) for o in each] for each in (before, after))
        return [
            Series(name, x, plain, colour, "solid", marker, 4),
            Series(f"{name}, after", x, adjusted, colour, "dot", marker, 4),
        ]

    doubts = doubt(VACUITY, None) + doubt(DISSONANCE, "circle")
    return [
        probabilities("Probability", before),
        probabilities("Probability after CLEAR", after),
        Chart("Doubt, before and after CLEAR", sweep.change.axis, "", doubts, UNIT),
    ]


def film_strip(sweep: Sweep) -> list[Row]:
    """Evenly spaced frames: a row of inputs, and a row for each map."""
    picks = np.unique(np.rint(np.linspace(0, len(sweep.frames) - 1, STRIP_FRAMES)).astype(int))
    columns = [(label_of(sweep, i), sweep.frames[i], _panels(sweep, i)) for i in picks]
    rows = []
    for name, first in columns[0][2].items():
        panels = [
            replace(own[name], title=amount, subtitle=answer(frame, 12), why_empty="")
            for amount, frame, own in columns
        ]
        rows.append(Row(panels, STRIP_FRAMES, bars=False, titles=name == INPUT, label=first.title))
    return rows


def strip_note(sweep: Sweep) -> str:
    """How the film strip's maps relate to the curves above it."""
    given, options = sweep.frames[0].ingredients, sweep.frames[0].origin.options
    whose = "each frame's answer" if options.target is None else given.quoted(given.focus.target)
    if given.is_local:
        return (
            f"The curves are the whole image's, the maps each place's. Belief is in {whose}. "
            f"{weighing(sweep.frames[0])}"
        )
    strength = (
        "dimmed to that belief" if options.target is None else "dimmed only where it is the answer"
    )
    return (
        f"The belief map is of {whose}, {strength}. The vacuity map is bright wherever no believed "
        f"class claims the pixel, even while the vacuity curve is at 0. {weighing(sweep.frames[0])}"
    )


def _panels(sweep: Sweep, index: int) -> dict[str, Panel]:
    panels = main_panels(sweep.frames[index])
    cut = sweep.cut and replace(sweep.cut, anatomy=sweep.cut.anatomy[index])
    return dict(zip(panels, with_cut(panels.values(), cut), strict=True))
