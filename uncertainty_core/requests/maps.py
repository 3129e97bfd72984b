"""Requests for explanations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.figures.content import explanations
from uncertainty_core.figures.content.result import FigureSource, Input, ResultFigure
from uncertainty_core.inputs.image import Pixels
from uncertainty_core.maps import available
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.networks.preprocessing import is_cropped
from uncertainty_core.parameters import Parameters, Share
from uncertainty_core.progress import Progress
from uncertainty_core.requests.base import FigureRequest, Inputs, Models


class MapSettings(Parameters):
    """What can be changed about a finished explanation, with no model pass."""

    threshold: Share = DISSONANCE_THRESHOLD
    adjusted_maps: bool = False
    over_original: bool = False

    def applied_to(self, result: Findings) -> Findings:
        options = result.origin.options
        if (self.threshold, self.adjusted_maps) == (options.threshold, options.adjusted_maps):
            return result
        return result.redrawn(threshold=self.threshold, adjusted_maps=self.adjusted_maps)

    def ground(self, source: Input) -> Pixels | None:
        return source.original if self.over_original or is_cropped(source.image) else None


class ExplainRequest(FigureRequest[Findings]):
    """Inputs after the first are SHAP's background."""

    kind: Literal["explain"] = "explain"
    options: Options = Options()
    shown: MapSettings = MapSettings()

    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[Findings]:
        image, *background = (each.image for each in inputs)
        result = BACKEND.explain(models[0], image, self.options, background, progress)
        shown = self.shown
        return explanations.explanation_figure(shown.applied_to(result), shown.ground(inputs[0]))


def figure_of(result: Findings, original: Pixels | None = None) -> ResultFigure[Findings]:
    """The figure that an ``ExplainRequest`` would make, from a finished explanation."""
    origin = result.origin
    request = ExplainRequest(options=_as_stored(result), shown=_shown(result, original))
    inputs = [Input(result.image, original), *map(Input, origin.background)]
    source = FigureSource(
        request.model_dump(mode="json"), [(origin.model_name, origin.model_digest)], inputs
    )
    return replace(explanations.explanation_figure(result, original), source=source)


def grid_of(
    rows: Sequence[Sequence[Findings]],
    labels: Sequence[str],
    panels: Sequence[str],
    originals: Sequence[Pixels | None],
) -> ResultFigure[Sequence[Sequence[Findings]]]:
    """The figure that a ``GridRequest`` would make, from finished explanations."""
    models: dict[tuple[str, str], int] = {}
    inputs: list[Input] = []

    def cell(result: Findings, original: Pixels | None) -> GridCell:
        model = models.setdefault(
            (result.origin.model_name, result.origin.model_digest), len(models)
        )
        inputs.append(Input(result.image, original))
        return GridCell(model=model, input=len(inputs) - 1, options=_as_stored(result))

    request = GridRequest(
        rows=tuple(
            tuple(cell(x, ground) for x in row) for row, ground in zip(rows, originals, strict=True)
        ),
        labels=tuple(labels),
        panels=tuple(panels),
        shown=_shown(rows[0][0], originals[0]),
    )
    source = FigureSource(request.model_dump(mode="json"), list(models), inputs)
    return replace(explanations.grid_figure(rows, labels, panels, originals), source=source)


def _as_stored(result: Findings) -> Options:
    return result.origin.options.model_copy(update={"fit": "resize"})  # stored inputs are fitted


def _shown(result: Findings, original: Pixels | None) -> MapSettings:
    options = result.origin.options
    return MapSettings(
        threshold=options.threshold,
        adjusted_maps=options.adjusted_maps,
        over_original=original is not None,
    )


class CompareRequest(FigureRequest[Sequence[Findings]]):
    kind: Literal["compare"] = "compare"
    options: tuple[Options, ...]
    shown: MapSettings = MapSettings()

    def build(
        self, models: Models, inputs: Inputs, progress: Progress
    ) -> ResultFigure[Sequence[Findings]]:
        results = [
            self.shown.applied_to(BACKEND.explain(models[0], inputs[0].image, each, (), progress))
            for each in self.options
        ]
        return explanations.comparison_figure(results, self.shown.ground(inputs[0]))


class GridCell(Parameters):
    """One result in a grid, by the numbers of its model and its input."""

    model: int
    input: int
    options: Options


class GridRequest(FigureRequest[Sequence[Sequence[Findings]]]):
    kind: Literal["grid"] = "grid"
    rows: tuple[tuple[GridCell, ...], ...]
    labels: tuple[str, ...]
    panels: tuple[str, ...]
    shown: MapSettings = MapSettings()

    def build(
        self, models: Models, inputs: Inputs, progress: Progress
    ) -> ResultFigure[Sequence[Sequence[Findings]]]:
        def result(cell: GridCell) -> Findings:
            model = models[cell.model]
            offered = available(model, cell.options.method)
            maps = tuple(name for name in self.panels if name in offered)
            options = cell.options.model_copy(update={"maps": maps})
            found = BACKEND.explain(model, inputs[cell.input].image, options, (), progress)
            return self.shown.applied_to(found)

        rows = [[result(cell) for cell in row] for row in self.rows]
        originals = [self.shown.ground(inputs[row[0].input]) for row in self.rows]
        return explanations.grid_figure(rows, self.labels, self.panels, originals)
