"""CLEAR as a rival: a model's own calibration, the printed algorithm, and its ablations."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from uncertainty_core.clear.calibration import Calibration, Observations, Settings
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.evaluation.plan import Ablation
from uncertainty_core.evaluation.rivals.protocol import Judgement, Rival, SharedPass, judgement
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.progress import Progress

PAPER = Settings(preset="paper")
VALUES: dict[Ablation, tuple[str, Sequence[float]]] = {
    "views": ("V", (2, 3, 5, 10)),
    "tau": ("τ", (0.01, 0.05, 0.2, 1)),
    "delta": ("δ", (1, 5, 10, 20, 50)),
    "quantile": ("quantile", (0.1, 0.25, 0.5, 0.75, 0.95)),
}


@dataclass(frozen=True, eq=False)
class Clear:
    calibration: Calibration
    every_score: bool = True

    def __call__(self, batch: SharedPass) -> Judgement:
        check = self.calibration.check(batch.seen)
        found = judgement(batch.model, batch.seen.evidence, check.scale[:, None])
        paper = self.calibration.settings.preset == "paper"
        own = {"differential entropy" if paper else "ood_score": check.ood_score}
        return Judgement(found.probability, {**own, **found.scores} if self.every_score else own)


def ablations(
    names: Sequence[Ablation], seen: Observations, labels: Tensor, progress: Progress
) -> dict[str, Rival]:
    """The printed algorithm with one thing changed at a time (appendices C.3 and C.8)."""
    last, changes = list(seen.latents)[-1], dict[str, tuple[str, Settings, float]]()
    for name in names:
        if name == "layer":
            changes |= {
                f"layer = {layer_name(x)}": (x, PAPER, PAPER.quantile) for x in seen.latents
            }
            continue
        symbol, values = VALUES[name]
        for value in values:
            settings = PAPER if name == "quantile" else PAPER.model_copy(update={name: value})
            quantile = value if name == "quantile" else PAPER.quantile
            changes[f"{symbol} = {value:g}"] = last, settings, quantile
    rivals: dict[str, Rival] = {}
    for title, change in changes.items():
        progress("Calibrating the ablations", len(rivals) / len(changes))
        rivals[title] = Clear(fit_as_printed(seen, labels, *change), every_score=False)
    return rivals
