"""Each lesson's controls, its figure, and the numbers for its words in assets/lessons.toml."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import streamlit as st

from pages.parts import jobs
from pages.parts.controls.options import method_control
from pages.parts.glossary import meaning
from pages.parts.pickers.model import load
from pages.parts.pickers.samples import sample, sample_groups
from pages.parts.state import links
from uncertainty_core.front import explaining, figures
from uncertainty_core.front.images import Input
from uncertainty_core.front.models import CATALOGUE, FIRST_MODEL, PHOTOS

R = TypeVar("R")
Lesson = tuple[figures.FigureContent, dict[str, Any]]

MUCH = 30
STRONGEST, STRENGTH_STEP = 4.0, 0.25


def evidence() -> Lesson:
    amounts = [
        links.slider(f"Evidence for {name}", 0, MUCH, usual, name.lower())
        for name, usual in (("A", 8), ("B", 3), ("C", 0))
    ]
    opinion, none, much = map(explaining.Opinion.from_evidence, (amounts, [0] * 3, [MUCH] * 3))
    numbers = {"total": sum(amounts), "much": MUCH} | _scores(opinion)
    numbers |= _scores(none, "none_") | _scores(much, "much_")
    return [
        figures.Row([figures.dirichlet_panel(opinion)], 1),
        figures.Charts([figures.opinion_chart(opinion, "ABC")], 0.5),
    ], numbers


def causes() -> Lesson:
    names = {name: sample(name).item.name for name in sample_groups(FIRST_MODEL)["Ambiguous"]}
    torn = _of(explaining.ExplainRequest(), links.choice(st.selectbox, "Digit", names, "digit"))
    turns = _of(
        explaining.SweepRequest(settings=explaining.SweepSettings(span=(0, 90), frames=181)),
        "digit-9",
    ).frames
    wanted = torn.opinion.probability.max()
    turned = min(turns, key=lambda frame: abs(frame.opinion.probability.max() - wanted))
    first, second = (torn.origin.classes[k] for k in torn.opinion.belief.argsort()[:-3:-1])
    numbers = {"first": first, "second": second} | _scores(turns[0].opinion, "clear_")
    numbers |= _scores(torn.opinion, "torn_") | _scores(turned.opinion, "turned_")
    return [_maps(torn, "Could be either"), _maps(turned, "Don't know")], numbers


def turning() -> Lesson:
    sweep = _of(explaining.SweepRequest(settings=explaining.SweepSettings(frames=37)), "digit-9")
    angle = links.slider("Angle", 0, 180, 0, "angle", step=5, format="%d°")
    frame, last = sweep.frames[round(angle / 5)], sweep.frames[-1]
    table = sweep.table()
    peak = table.loc[table["vacuity"].idxmax()]
    numbers = {"angle": angle, "label": frame.label} | _scores(frame.opinion)
    numbers |= {"peak_angle": peak["amount"], "peak_vacuity": peak["vacuity"]}
    numbers |= {"peak_dissonance": table["dissonance"].max(), "last_angle": sweep.amounts[-1]}
    numbers |= {"last_label": last.label} | _scores(last.opinion, "last_")
    charts = [replace(chart, cursor=angle) for chart in figures.sweep_charts(sweep)[::2]]
    charts[1] = replace(charts[1], title="Doubt", series=charts[1].series[::2])  # before CLEAR
    return [_maps(frame), figures.Charts(charts)], numbers


def attack() -> Lesson:
    about = meaning("Attack")
    radius = links.slider(
        "Strength", 0.0, STRONGEST, 1.75, "strength", step=STRENGTH_STEP, help=about
    )
    change: explaining.ChangeName = (
        "evasion" if links.toggle("Attack CLEAR too", "evade") else "attack"
    )
    settings = explaining.SweepSettings(
        change=change, span=(0, STRONGEST), frames=round(STRONGEST / STRENGTH_STEP) + 1
    )
    digit, shoe = (
        _of(explaining.SweepRequest(settings=settings), name) for name in ("digit-7", "sneaker")
    )
    wrong = [frame for frame in digit.frames if frame.label != digit.frames[0].label]
    numbers: dict[str, Any] = {"count": settings.frames, "digit_wrong": len(wrong)}
    numbers["digit_caught"] = sum(frame.latent.unfamiliar for frame in wrong)
    numbers["shoe_caught"] = sum(frame.latent.unfamiliar for frame in shoe.frames)
    rows = []
    for name, sweep in (("digit", digit), ("shoe", shoe)):
        frame = _at(sweep, radius)
        numbers |= {f"{name}_label": frame.label, f"{name}_p": frame.latent.p_value}
        numbers[f"{name}_verdict"] = "flagged" if frame.latent.unfamiliar else "not flagged"
        numbers[f"{name}_adjusted"] = frame.adjusted.belief.max()
        numbers |= _scores(frame.opinion, f"{name}_")
        rows.append(_maps(frame, name.capitalize()))
    return rows, numbers


def trust() -> Lesson:
    options = explaining.Options(method=method_control(CATALOGUE.model(FIRST_MODEL), st.selectbox))
    deletion = _of(explaining.DeletionRequest(options=(options,)), "digit-4")
    percent = links.slider("Pixels removed", 0, 100, 10, "removed", step=5, format="%d%%")
    gaps = {
        order: each.areas("belief")["ΔAOPC"] for order, each in deletion.curves["belief"].items()
    }
    random = gaps.pop(explaining.RANDOM)
    (method, own), (_, blind) = gaps.items()
    numbers = {"method": method, "own": own, "blind": blind, "random": random}
    numbers |= {"lead": own - blind, "blind_lead": blind - random}
    fill = CATALOGUE.model(FIRST_MODEL).spec.preprocessing.fill
    panels = figures.deletion_panels(deletion, method, "belief", fill, round(percent / 5))
    return [
        figures.Row(panels, 4),
        figures.Charts(figures.deletion_charts(deletion, method, percent)[:1], 0.4),
    ], numbers


def parts() -> Lesson:
    load(PHOTOS)
    halves = {"Egyptian cat": "left", "espresso": "right"}
    name = links.choice(st.segmented_control, "Class", list(halves), "thing")
    requests = (
        explaining.ExplainRequest(options=explaining.Options(method=x, target=name))
        for x in ("fullgrad", "local")
    )
    looked, taken = (_of(request, "cat-and-coffee", PHOTOS) for request in requests)
    numbers: dict[str, Any] = {"name": name, "half": halves[name]}
    numbers["cat"] = taken.opinion.belief[taken.origin.classes.index("Egyptian cat")]
    for key, result in (("looked", looked), ("taken", taken)):
        values = result.maps.belief
        left = values[:, : values.shape[1] // 2].sum() / values.sum()
        numbers[key] = left if halves[name] == "left" else 1 - left
    panels = [
        replace(figures.map_panel(looked, "belief"), title="What was looked at"),
        replace(figures.map_panel(taken, "belief"), title="What is taken for it"),
    ]
    return [
        figures.Row(panels, 2),
        figures.Row([figures.map_panel(taken, x) for x in ("classes", "dissonance")], 2),
    ], numbers


LESSONS: dict[str, Callable[[], Lesson]] = {
    lesson.__name__: lesson for lesson in (evidence, causes, turning, attack, trust, parts)
}


def _of(request: explaining.FigureRequest[R], name: str, model: str = FIRST_MODEL) -> R:
    """``request`` of the sample of that name."""
    inputs = [Input(sample(name).item.read())]
    return jobs.show(request, CATALOGUE.model(model), inputs, st.empty()).result


def _at(sweep: explaining.Sweep, amount: float) -> explaining.Findings:
    return min(zip(sweep.amounts, sweep.frames, strict=True), key=lambda x: abs(x[0] - amount))[1]


def _maps(result: explaining.Findings, label: str | None = None) -> figures.Row:
    first, *maps = figures.main_panels(result).values()
    return figures.Row([replace(first, subtitle=figures.answer(result)), *maps], 4, label=label)


def _scores(opinion: explaining.Opinion, prefix: str = "") -> dict[str, Any]:
    scores = {"belief": opinion.belief.max(), "probability": opinion.probability.max()}
    scores |= {"vacuity": opinion.vacuity, "dissonance": opinion.dissonance}
    return {prefix + name: value for name, value in scores.items()}
