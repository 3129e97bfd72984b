"""An evaluation's ROC curves, score histograms, reliability and risk-coverage plots."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uncertainty_core.evaluation.report import Plot, Report
from uncertainty_core.evaluation.summary import is_ablation
from uncertainty_core.figures.content.blocks import (
    DASHES,
    Chart,
    Charts,
    FigureContent,
    ResultFigure,
    Series,
    ranked_line,
)
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import NEUTRAL, UNFAMILIAR, shorten

UNIT = (-0.02, 1.02)
PRINTED = ("AUROC", "AUPR", "FPR95", "accuracy", "MAE")


def evaluation_figure(report: Report, against: str | None = None) -> ResultFigure[Report]:
    """``against`` names a set; by default, the first foreign one."""
    against = against or comparable_sets(report)[0]
    story = evaluation_story(report, against)
    blocks: FigureContent = [
        *titled(story, report.model, report.notice),
        Charts(detection_charts(report, against, leading_method(report)), 0.7),
        Charts(answer_charts(report), 0.7),
    ]
    caption = (
        f"The model {report.model} on {_counted(report, own_set(report))}, against "
        f"{_counted(report, against)}. {story} {' '.join(report.notes)} {report.notice}"
    )
    tables = {"summary": report.summary(), "intervals": report.table()}
    caption, printed = " ".join(caption.split()), {"summary": _printed_summary(report)}
    return ResultFigure("evaluation", report, blocks, caption, tables, printed=printed)


def _printed_summary(report: Report) -> pd.DataFrame:
    """The main measures, with a standard error from each interval. A set is named once."""
    means, low, high = (report.summary(figure=each) for each in ("value", "low", "high"))
    means, low, high = (x.set_index(["set", "method"]) for x in (means, low, high))
    table = pd.DataFrame(index=means.index)
    for name in (each for each in PRINTED if each in means):
        table[name], table[f"{name} SE"] = means[name], (high[name] - low[name]) / 3.92
    table = table.reset_index()
    return table.assign(set=table["set"].mask(table["set"].duplicated(), ""))


def own_set(report: Report) -> str:
    return next(iter(report.sets))


def comparable_sets(report: Report) -> list[str]:
    return [
        name for name, x in report.sets.items() if x.kind not in ("in-distribution", "corrupted")
    ]


def leading_method(report: Report) -> str:
    """The one that Doubtmap's pages use, if it took part."""
    return "CLEAR default" if "CLEAR default" in report.methods else next(iter(report.methods))


def figures_for(report: Report, name: str, score: str | None = None) -> pd.DataFrame:
    """A row per method, and a column per measure."""
    table = report.summary(score)
    return table[table["set"] == name].drop(columns=["set", "count"]).dropna(axis=1, how="all")


def evaluation_story(report: Report, against: str) -> str:
    areas, ours = figures_for(report, against).set_index("method")["AUROC"], leading_method(report)
    story = f"{ours} tells {against} from {own_set(report)} with an AUROC of {areas[ours]:.2%}"
    rivals = areas[[name != ours and not is_ablation(name) for name in areas.index]]
    if rivals.empty:
        return f"{story}."
    best = "the next best" if areas[ours] >= rivals.max() else "the best"
    return f"{story}; {best}, {rivals.idxmax()}, has {rivals.max():.2%}."


def detection_charts(report: Report, against: str, method: str) -> list[Chart]:
    own = own_set(report)
    shapes = {x.set: x for x in report.curves if (x.plot, x.method) == ("histogram", method)}
    known, foreign = shapes[own], shapes[against]
    histograms = [
        Series(shorten(own, 28), known.x, known.y, NEUTRAL, marker="circle", bars=True),
        Series(shorten(against, 28), foreign.x, foreign.y, UNFAMILIAR, marker="circle"),
    ]
    roc = _lines(report, "roc", against)
    across, up = (f"Share of {shorten(name, 18)} accepted" for name in (against, own))
    return [
        Chart("ROC", across, up, roc, UNIT),
        Chart(f"Scores under {method}", f"Doubt, by {report.methods[method]}", "Share", histograms),
    ]


def answer_charts(report: Report) -> list[Chart]:
    own = own_set(report)
    reliable, charts = _lines(report, "reliability", own), []
    if reliable:
        ideal = Series("Ideal", [0, 1], [0, 1], NEUTRAL, "dot")
        charts.append(Chart("Reliability", "Top probability", "Accuracy", [*reliable, ideal], UNIT))
    risk = "Error rate" if reliable else "Mean absolute error"
    kept = "Share kept, the surest first"
    return [*charts, Chart("Risk and coverage", kept, risk, _lines(report, "risk", own))]


def corruption_table(report: Report, method: str) -> pd.DataFrame:
    """The AUROC, by corruption and severity. Empty if there were none."""
    table = report.summary()
    kinds = table["set"].map(lambda name: report.sets[name].kind)
    rows = table[(kinds == "corrupted") & (table["method"] == method)]
    names = rows["set"].str.extract(r".*, (?P<Corruption>.*) (?P<severity>\d)$")
    wide = names.assign(value=rows["AUROC"]).pivot(
        index="Corruption", columns="severity", values="value"
    )
    return wide.add_prefix("Severity ").reset_index()


def _lines(report: Report, plot: Plot, name: str) -> list[Series]:
    """The leading method is solid, and keeps its colour from chart to chart."""
    order = sorted(report.methods, key=lambda method: method != leading_method(report))
    curves = {x.method: x for x in report.curves if (x.plot, x.set) == (plot, name)}
    lines = []
    for rank, method in enumerate(order):
        if curve := curves.get(method):
            line = ranked_line(rank, method, np.array(curve.x), np.array(curve.y))
            lines.append(replace(line, marker="circle" if rank >= len(DASHES) else None, size=3))
    return lines


def _counted(report: Report, name: str) -> str:
    return f"{name} (n = {report.sets[name].count:,})"
