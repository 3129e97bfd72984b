"""The contrast map: why this class and not that one."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from uncertainty_core.attribution.protocol import Outputs, Target
from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity
from uncertainty_core.maps.uam import Map

CONTRAST = Quantity("Contrast", "why this and not that", "#149c8c", hue=180, scale="signed")


@dataclass(frozen=True)
class ScoreLead(Target):
    """One class's score, less another's."""

    signed: ClassVar[bool] = True

    target: int
    versus: int

    @property
    def weights(self) -> dict[int, int]:
        return {self.target: 1, self.versus: -1}

    def __call__(self, outputs: Outputs) -> Tensor:
        return outputs.scores[:, self.target] - outputs.scores[:, self.versus]


def _compute(given: MapInputs) -> Map:
    if given.is_local:
        return given.local.belief(given.focus.target) - given.local.belief(given.focus.versus)
    return given.measured["contrast"]


def _legend(given: MapInputs) -> MapLegend:
    focus = given.focus
    target, versus = given.quoted(focus.target), given.quoted(focus.versus)
    if given.is_local:
        note = f"Each place's belief in {target}, less its belief in {versus}."
    else:
        note = f"What speaks for {target} and what for {versus}, as a share of the strongest pixel."
    ends = given.classes[focus.versus], given.classes[focus.target]
    return MapLegend(f"{target}, not {versus}", note, "Empty: nothing tells them apart", ends=ends)


MAP = MapKind(
    "contrast",
    CONTRAST,
    "What speaks for one class against another: positive for the first, negative for the second.",
    _compute,
    _legend,
    target=lambda focus, _: ScoreLead(focus.target, focus.versus),
)
