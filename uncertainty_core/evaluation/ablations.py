"""CLEAR as its paper prints it: its ablations, and when it has too few cases to work."""

from collections.abc import Sequence

from torch import Tensor

from uncertainty_core.clear.calibration import Calibration, Observations, Settings
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.evaluation.plan import Ablation
from uncertainty_core.evaluation.rivals import Clear, Rival
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.progress import Progress

PAPER = Settings(preset="paper")
ABLATIONS: dict[Ablation, tuple[str, Sequence[float]]] = {
    "views": ("V", (2, 3, 5, 10)),
    "tau": ("τ", (0.01, 0.05, 0.2, 1)),
    "delta": ("δ", (1, 5, 10, 20, 50)),
    "quantile": ("quantile", (0.1, 0.25, 0.5, 0.75, 0.95)),
}
COLLAPSED_CONFLICT = 0.5  # as printed, under 1% of the evidence is then kept
ENOUGH_PER_FEATURE = 3  # cases of a group, for a covariance that holds for new cases too


def why_collapsed(printed: Calibration, count: int, ordinary: Observations) -> str | None:
    """Why CLEAR as printed says nothing, if the ``count`` cases that it was fitted on are too few.

    With fewer per group than features, the covariances are singular. With not many more, they may
    still put new, ``ordinary`` cases in conflict.
    """
    (geometry,) = printed.geometries.values()
    least = geometry.means.numel()
    if count >= ENOUGH_PER_FEATURE * least:
        return None
    if count > least and printed.score(ordinary).conflict.median() <= COLLAPSED_CONFLICT:
        return None
    groups, width = geometry.means.shape
    return (
        f"{count:,} calibration cases are too few for {groups:,} covariances of {width:,} "
        f"features. Calibrate on more; {ENOUGH_PER_FEATURE * least:,} are enough."
    )


def ablations(
    names: Sequence[Ablation],
    seen: Observations,
    labels: Tensor,
    ordinary: Observations,
    notes: list[str],
    progress: Progress,
) -> dict[str, Rival]:
    """The printed algorithm with one thing changed at a time (appendices C.3 and C.8)."""
    last, changes = list(seen.latents)[-1], dict[str, tuple[str, Settings, float]]()
    for name in names:
        if name == "layer":
            for layer in seen.latents:
                changes[f"layer = {layer_name(layer)}"] = layer, PAPER, PAPER.quantile
            continue
        symbol, values = ABLATIONS[name]
        for value in values:
            settings = PAPER if name == "quantile" else PAPER.model_copy(update={name: value})
            quantile = value if name == "quantile" else PAPER.quantile
            changes[f"{symbol} = {value:g}"] = last, settings, quantile
    for layer in dict.fromkeys(layer for layer, *_ in changes.values()):
        printed = fit_as_printed(seen, labels, layer, PAPER, PAPER.quantile)
        if why := why_collapsed(printed, len(labels), ordinary):
            notes.append(f"The ablations in the layer {layer_name(layer)} are left out: {why}")
            changes = {title: x for title, x in changes.items() if x[0] != layer}
    rivals: dict[str, Rival] = {}
    for title, change in changes.items():
        progress("Calibrating the ablations", len(rivals) / len(changes))
        rivals[title] = Clear(fit_as_printed(seen, labels, *change), every_score=False)
    return rivals
