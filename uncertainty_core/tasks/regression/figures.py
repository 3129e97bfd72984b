"""One estimate as a figure: its interval before and after CLEAR, and what drives its conflict."""

import cv2
import numpy as np
import pandas as pd
from torch import Tensor

from uncertainty_core.figures.content.blocks import Block, Chart, Charts, ResultFigure, Row, Series
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import (
    ACCENT,
    CONFLICT,
    NEUTRAL,
    UNFAMILIAR,
    Panel,
    shorten,
)
from uncertainty_core.figures.content.redaction import with_cut
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Image
from uncertainty_core.preprocessing.fitting import unstack
from uncertainty_core.tasks.regression.estimate import LEVEL, with_inputs
from uncertainty_core.tasks.regression.regressor import Regressor

MAX_COLUMNS = 12


def regression_figure(
    model: Regressor, one: Tensor, row: pd.Series, drivers: Tensor, image: Image | None = None
) -> ResultFigure[pd.Series]:
    """``row`` is from ``estimates_table``, and ``drivers`` from ``conflict_drivers``.

    If ``one`` is a picture, ``image`` is the fitted one that it was made of.
    """
    story, cut = regression_story(model, row), AnatomyMask.of(image) if image else None
    notice = model.spec.about.notice
    charts = [interval_chart(model, row)]
    blocks: list[Block] = [*titled(story, model.name, notice)]
    if model.spec.pictures:
        panels = with_cut(driver_panels(one, drivers, row["conflict"]), cut)
        blocks += [Row(panels, 2), Charts(charts, 0.3)]
    else:
        blocks.append(Charts([*charts, driver_chart(model, drivers)], 0.8))
    caption = (
        f"The model {model.name}'s estimate, with its {LEVEL:.0%} interval before and after CLEAR, "
        f"and what drives its latent conflict of {row['conflict']:.2f}. {story} {notice}"
    )
    tables = {"estimate": row.to_frame().T.infer_objects()}
    if model.spec.columns:
        values = one.numpy().astype(str).astype(float)  # 0.3, and not float32's 0.30000001
        tables["estimate"] = with_inputs(model, tables["estimate"], values)
    arrays, cuts = {"drivers": drivers.numpy()}, {"drivers": cut} if cut else {}
    return ResultFigure("regression", row, blocks, caption.strip(), tables, arrays, cuts=cuts)


def regression_story(model: Regressor, row: pd.Series) -> str:
    numbers = row[["prediction", "adjusted_low", "adjusted_high"]]
    value, low, high = map(number_format(model).format, numbers)
    if pd.notna(row["unfamiliar"]) and row["unfamiliar"]:
        return (
            "This is unlike the data the model was calibrated on, so its estimate of "
            f"{model.spec.target}, {value}, should not be trusted."
        )
    return (
        f"The model puts {model.spec.target} at {value}, and most likely between {low} and {high}."
    )


def number_format(model: Regressor) -> str:
    """Down to about a hundredth of the target's deviation."""
    return f"{{:,.{max(0, 1 - int(np.floor(np.log10(model.spec.spread))))}f}}"


def interval_chart(model: Regressor, row: pd.Series) -> Chart:
    def interval(title: str, prefix: str, y: int, colour: str) -> Series:
        ends = [row[f"{prefix}low"], row[f"{prefix}high"]]
        return Series(title, ends, [y, y], colour, marker="square", size=6)

    series = [
        interval("Before CLEAR", "", 1, NEUTRAL),
        interval("After CLEAR", "adjusted_", 0, UNFAMILIAR if row["conflict"] else NEUTRAL),
        Series("Prediction", [row["prediction"]] * 2, [0, 1], ACCENT, None, "diamond", 11),
    ]
    # CLEAR can widen an interval a hundredfold. It then runs off the scale.
    middle, reach = row["prediction"], max(4 * model.spec.spread, row["high"] - row["low"])
    return Chart(
        f"The prediction and its {LEVEL:.0%} interval",
        model.spec.target,
        "",
        series,
        y_range=(-0.7, 1.7),
        rows={1.0: "Before CLEAR", 0.0: "After CLEAR"},
        x_range=(middle - reach, middle + reach),
    )


def driver_chart(model: Regressor, drivers: Tensor) -> Chart:
    """The scale reaches at least one deviation, so that an ordinary row looks quiet."""
    parts = drivers.numpy()
    shown = sorted(np.argsort(-np.abs(parts))[:MAX_COLUMNS], key=parts.__getitem__)
    names = {float(y): shorten(model.spec.columns[k].name, 22) for y, k in enumerate(shown)}
    bars = Series("Part in the conflict", parts[shown], list(names), UNFAMILIAR, bars=True)
    reach = 1.05 * min(-0.3, float(parts.min())), 1.05 * max(1, float(parts.max()))
    axis = "Part in the latent conflict, in deviations"
    return Chart("What makes it unusual", axis, "", [bars], rows=names, x_range=reach)


def driver_panels(one: Tensor, drivers: Tensor, conflict: float) -> list[Panel]:
    """The positive part, smoothed, with its peak at the conflict: an ordinary image stays dark."""
    pixels, parts = unstack(one)[0].pixels, drivers.sum(0).relu().numpy()
    smooth = cv2.GaussianBlur(parts, (0, 0), max(0.7, min(parts.shape) / 50))
    values = (conflict * smooth / max(smooth.max(), 1e-12)).astype(np.float32)
    why = "" if conflict else "Empty: there is no latent conflict"
    return [
        Panel("Input", "as the model sees it", pixels),
        Panel(f"{CONFLICT.name} {conflict:.2f}", CONFLICT.meaning, pixels, values, CONFLICT, why),
    ]


def findings_note(row: pd.Series) -> str:
    if not row["conflict"]:
        return "CLEAR found no latent conflict, and left the interval as it was"
    factor = (row["adjusted_high"] - row["adjusted_low"]) / (row["high"] - row["low"])
    return (
        f"CLEAR found a latent conflict of {row['conflict']:.2f}, and made the interval "
        f"{factor:,.1f} times as wide"
    )
