"""Each lesson's controls, its figure, and the numbers for its words in assets/lessons.toml."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import streamlit as st

from pages.parts.controls.display import before_clear_toggle
from pages.parts.controls.options import method_titles
from pages.parts.feedback import compute_figure
from pages.parts.glossary import help_for
from pages.parts.pickers.gallery import sample, sample_groups
from pages.parts.pickers.model import load_with_progress
from pages.parts.state import links
from uncertainty_core.analysis.deletion import RANDOM, DeletionRequest
from uncertainty_core.analysis.explanation import ExplainRequest, Findings, Options, Request
from uncertainty_core.analysis.sweep import ChangeName, SweepRequest
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content.blocks import Charts, FigureContent, Input, Row
from uncertainty_core.figures.content.deletions import deletion_charts, deletion_panels
from uncertainty_core.figures.content.map_panels import INPUT, main_panels, map_panel
from uncertainty_core.figures.content.opinions import dirichlet_panel, opinion_chart
from uncertainty_core.figures.content.sweeps import sweep_charts
from uncertainty_core.figures.content.words import answer
from uncertainty_core.server.catalogue import FIRST_MODEL
from uncertainty_core.server.jobs import SERVER

R = TypeVar("R")
Lesson = tuple[FigureContent, dict[str, Any]]

PHOTO_MODEL = "scenes"
SCENES = {  # each sample, and the place that its words are about, as shares down and across
    "Known": ("camera", 0.5, 0.2),
    "Unknown": ("astronaut", 0.85, 0.8),
    "Either": ("cup-or-bowl", 0.25, 0.45),
}
MUCH = 30
STRONGEST, STRENGTH_STEP = 4.0, 0.25


def evidence() -> Lesson:
    amounts = [
        links.slider(f"Evidence for {name}", 0, MUCH, usual, name.lower())
        for name, usual in (("A", 8), ("B", 3), ("C", 0))
    ]
    opinion, none, much = map(Opinion.from_evidence, (amounts, [0] * 3, [MUCH] * 3))
    numbers = {"total": sum(amounts), "much": MUCH} | _scores(opinion)
    numbers |= _scores(none, "none_") | _scores(much, "much_")
    return [
        Row([dirichlet_panel(opinion)], 1),
        Charts([opinion_chart(opinion, "ABC")], 0.5),
    ], numbers


def causes() -> Lesson:
    names = {name: sample(name).item.name for name in sample_groups("digits")["Ambiguous"]}
    torn = _compute(ExplainRequest(), links.choice(st.selectbox, "Digit", names, "digit"))
    turns = _compute(SweepRequest(span=(0, 90), frames=181), "digit-9").frames
    wanted = torn.opinion.probability.max()
    turned = min(turns, key=lambda frame: abs(frame.opinion.probability.max() - wanted))
    first, second = (torn.origin.classes[k] for k in torn.opinion.belief.argsort()[:-3:-1])
    numbers = {"first": first, "second": second} | _scores(turns[0].opinion, "clear_")
    numbers |= _scores(torn.opinion, "torn_") | _scores(turned.opinion, "turned_")
    return [_map_row(torn, "Could be either"), _map_row(turned, "Don't know")], numbers


def turning() -> Lesson:
    sweep = _compute(SweepRequest(frames=37), "digit-9")
    angle = links.slider("Angle", 0, 180, 0, "angle", step=5, format="%d°")
    frame, last = sweep.frames[round(angle / 5)], sweep.frames[-1]
    table = sweep.table()
    peak = table.loc[table["vacuity"].idxmax()]
    numbers = {"angle": angle, "label": frame.label} | _scores(frame.opinion)
    numbers |= {"peak_angle": peak["amount"], "peak_vacuity": peak["vacuity"]}
    numbers |= {"peak_dissonance": table["dissonance"].max(), "last_angle": sweep.amounts[-1]}
    numbers |= {"last_label": last.label} | _scores(last.opinion, "last_")
    charts = [replace(chart, cursor=angle) for chart in sweep_charts(sweep)[::2]]
    charts[1] = replace(charts[1], title="Doubt", series=charts[1].series[::2])  # before CLEAR
    return [_map_row(frame), Charts(charts)], numbers


def attack() -> Lesson:
    about = help_for("Attack")
    radius = links.slider(
        "Strength", 0.0, STRONGEST, 1.75, "strength", step=STRENGTH_STEP, help=about
    )
    change: ChangeName = "evasion" if links.toggle("Attack CLEAR too", "evade") else "attack"
    request = SweepRequest(
        change=change, span=(0, STRONGEST), frames=round(STRONGEST / STRENGTH_STEP) + 1
    )
    digit, shoe = (_compute(request, name) for name in ("digit-7", "sneaker"))
    wrong = [frame for frame in digit.frames if frame.label != digit.frames[0].label]
    numbers: dict[str, Any] = {"count": request.frames, "digit_wrong": len(wrong)}
    numbers["digit_caught"] = sum(frame.latent.unfamiliar for frame in wrong)
    numbers["shoe_caught"] = sum(frame.latent.unfamiliar for frame in shoe.frames)
    rows = []
    for name, sweep in (("digit", digit), ("shoe", shoe)):
        frame = sweep.frames[round(radius / STRENGTH_STEP)]
        numbers |= {f"{name}_label": frame.label, f"{name}_p": frame.latent.p_value}
        numbers[f"{name}_verdict"] = "flagged" if frame.latent.unfamiliar else "not flagged"
        numbers[f"{name}_adjusted"] = frame.adjusted.belief.max()
        numbers |= _scores(frame.opinion, f"{name}_")
        rows.append(_map_row(frame, name.capitalize()))
    return rows, numbers


def trust() -> Lesson:
    titles = method_titles(SERVER.catalogue.model(FIRST_MODEL))
    options = Options(
        method=links.choice(st.selectbox, "Method", titles, "method", "fullgrad", "lesson_method")
    )
    deletion = _compute(DeletionRequest(options=(options,)), "digit-4")
    percent = links.slider("Pixels removed", 0, 100, 10, "removed", step=5, format="%d%%")
    gaps = {
        order: each.areas("belief")["ΔAOPC"] for order, each in deletion.curves["belief"].items()
    }
    random = gaps.pop(RANDOM)
    (method, own), (_, blind) = gaps.items()
    numbers = {"method": method, "own": own, "blind": blind, "random": random}
    numbers |= {"lead": own - blind, "blind_lead": blind - random}
    fill = SERVER.catalogue.model(FIRST_MODEL).spec.preprocessing.fill
    panels = deletion_panels(deletion, method, "belief", fill, round(percent / 5))
    return [Row(panels, 4), Charts(deletion_charts(deletion, method, percent)[:1], 0.4)], numbers


def parts() -> Lesson:
    load_with_progress(PHOTO_MODEL)
    request = ExplainRequest(
        options=Options(method="local", adjusted_maps=not before_clear_toggle())
    )
    rows, numbers = [], {}
    for label, (name, *spot) in SCENES.items():
        result = _compute(request, name, PHOTO_MODEL)
        panels = [map_panel(result, each) for each in ("classes", "vacuity", "dissonance")]
        panels.insert(0, main_panels(result)[INPUT])
        rows.append(Row([replace(x, subtitle="") for x in panels], 4, label=label))
        row, column = (int(x * side) for x, side in zip(spot, result.image.size, strict=True))
        for each in ("vacuity", "dissonance"):
            numbers[f"{label.lower()}_{each}"] = result.maps[each][row, column]
    return rows, numbers


LESSONS: dict[str, Callable[[], Lesson]] = {
    lesson.__name__: lesson for lesson in (evidence, causes, turning, attack, trust, parts)
}


def _compute(request: Request[R], name: str, model: str = FIRST_MODEL) -> R:
    """``request`` of the sample of that name."""
    inputs = [Input(sample(name).item.read())]
    return compute_figure(request, [SERVER.catalogue.model(model)], inputs, st.empty()).result


def _map_row(result: Findings, label: str | None = None) -> Row:
    first, *maps = main_panels(result).values()
    return Row([replace(first, subtitle=answer(result)), *maps], 4, label=label)


def _scores(opinion: Opinion, prefix: str = "") -> dict[str, Any]:
    scores = {"belief": opinion.belief.max(), "probability": opinion.probability.max()}
    scores |= {"vacuity": opinion.vacuity, "dissonance": opinion.dissonance}
    return {prefix + name: value for name, value in scores.items()}
