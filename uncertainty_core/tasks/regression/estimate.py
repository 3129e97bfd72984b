"""Predictions with their intervals, before and after CLEAR, and what drives a conflict."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import unfamiliar_column
from uncertainty_core.attribution.protocol import differentiable
from uncertainty_core.chunks import in_chunks
from uncertainty_core.clear.calibration import OodScores
from uncertainty_core.evidence.nig import Nig
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.tasks.regression.cases import Cases
from uncertainty_core.tasks.regression.regressor import Regressor

LEVEL = 0.9
STEPS = 32


@dataclass(frozen=True, eq=False)
class Estimates:
    """In the network's units."""

    nig: Nig
    ood: OodScores

    @property
    def adjusted(self) -> Nig:
        return self.nig.scaled(self.ood.scale)

    def findings(self) -> dict[str, object]:
        numbers = {x: getattr(self.ood, x).numpy() for x in ("conflict", "ood_score", "p_value")}
        return numbers | {"unfamiliar": unfamiliar_column(self.ood)}


def estimate(model: Regressor, inputs: Tensor, progress: Progress = silent) -> Estimates:
    @torch.no_grad()
    def run(rows: slice) -> tuple[Tensor, ...]:
        nig, seen = model.read_out(inputs[rows])
        return *nig, *vars(model.calibration.score(seen)).values()

    parts = [torch.cat(x) for x in zip(*in_chunks(run, len(inputs), model.batch_size), strict=True)]
    return Estimates(Nig(*parts[:4]), OodScores(*parts[4:]))


def estimates_table(model: Regressor, found: Estimates) -> pd.DataFrame:
    """In the target's units, with central intervals that should hold it nine times in ten."""
    prediction = model.prediction(found.nig).numpy()
    table = pd.DataFrame({"prediction": prediction})
    for prefix, nig in (("", found.nig), ("adjusted_", found.adjusted)):
        half_width = model.spec.spread * nig.half_width(LEVEL)[:, 0].numpy()
        table[f"{prefix}low"], table[f"{prefix}high"] = (
            prediction - half_width,
            prediction + half_width,
        )
    return table.assign(**found.findings())


def score_cases(
    model: Regressor, cases: Cases, progress: Progress = silent, run: Run = directly
) -> pd.DataFrame:
    """A row per case: its name, its true value if there is one, and ``estimates_table``."""
    found = (run(estimate, model, inputs) for inputs in cases.batches(model, progress))
    table = pd.concat([estimates_table(model, each) for each in found], ignore_index=True)
    if cases.targets is not None:
        table.insert(0, "true_value", cases.targets)
    table.insert(0, "image" if model.spec.pictures else "row", cases.names)
    return table


def with_inputs(model: Regressor, table: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """``table`` followed by the model's columns. One that is called like a result gets a prefix."""
    names = [column.name for column in model.spec.columns]
    taken, inputs = {"row", "true_value", *table.columns}, {}
    for name, values in zip(names, rows.T, strict=True):
        heading = name
        # A heading such as =A1 would run as a formula.
        while heading in taken or heading[0] in "=+-@" or (heading != name and heading in names):
            heading = f"input_{heading}"
        taken.add(heading)
        inputs[heading] = values
    return pd.concat([table, pd.DataFrame(inputs, table.index)], axis=1)


def conflict_drivers(model: Regressor, one: Tensor, progress: Progress = silent) -> Tensor:
    """Each column's, or pixel's, part in the latent conflict of one input, in deviations.

    Integrated Gradients from the typical input of the predicted bin, so the parts add up to how
    much further this input deviates than that one.
    """
    from captum.attr import IntegratedGradients

    calibration = model.calibration
    with torch.no_grad():
        group = model.read_out(one)[1].evidence.argmax(-1)

    def deviation(inputs: Tensor) -> Tensor:
        progress("Tracing the conflict", 0)
        return calibration.deviation(model.read_out(inputs)[1].latents, group.expand(len(inputs)))

    baseline = model.typical[group.clamp(max=len(model.typical) - 1)].float()
    at_once = max(1, model.batch_size // 2)
    with differentiable(model.module):
        method = IntegratedGradients(deviation)
        parts = method.attribute(one.clone(), baseline, n_steps=STEPS, internal_batch_size=at_once)
    return parts[0].detach().float()


def explain_case(
    model: Regressor, one: Tensor, progress: Progress = silent
) -> tuple[pd.Series, Tensor]:
    """The prediction with its intervals, and each column's or pixel's part in its conflict."""
    row = estimates_table(model, estimate(model, one)).iloc[0]
    return row, conflict_drivers(model, one, progress)
