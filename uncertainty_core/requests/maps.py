"""Views of explanations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content import explanations
from uncertainty_core.figures.content.result import Exhibit, Input, Source
from uncertainty_core.inputs.image import Pixels
from uncertainty_core.maps import available
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.parameters import Parameters
from uncertainty_core.progress import Progress
from uncertainty_core.requests.base import View


class Shown(Parameters):
    """What can be changed about a finished explanation, with no model pass."""

    threshold: Annotated[float, Field(ge=0, le=1)] = DISSONANCE_THRESHOLD
    adjusted_maps: bool = False
    over_original: bool = False

    def applied_to(self, result: Findings) -> Findings:
        options = result.origin.options
        if (self.threshold, self.adjusted_maps) == (options.threshold, options.adjusted_maps):
            return result
        return result.redrawn(threshold=self.threshold, adjusted_maps=self.adjusted_maps)

    def ground(self, source: Input) -> Pixels | None:
        return source.original if self.over_original else None


class ExplainView(View[Findings]):
    """Inputs after the first are SHAP's background."""

    kind: Literal["explain"] = "explain"
    options: Options = Options()
    shown: Shown = Shown()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Findings]:
        image, *background = (each.image for each in inputs)
        result = BACKEND.explain(models[0], image, self.options, background, progress)
        shown = self.shown
        return explanations.explanation_exhibit(shown.applied_to(result), shown.ground(inputs[0]))


def exhibit_of(result: Findings, original: Pixels | None = None) -> Exhibit[Findings]:
    """The exhibit that an ``ExplainView`` would make, from a finished explanation."""
    origin = result.origin
    view = ExplainView(options=_as_stored(result), shown=_shown(result, original))
    inputs = [Input(result.image, original), *map(Input, origin.background)]
    source = Source(
        view.model_dump(mode="json"), [(origin.model_name, origin.model_digest)], inputs
    )
    return replace(explanations.explanation_exhibit(result, original), source=source)


def grid_of(
    rows: Sequence[Sequence[Findings]],
    labels: Sequence[str],
    panels: Sequence[str],
    originals: Sequence[Pixels | None],
) -> Exhibit[Sequence[Sequence[Findings]]]:
    """The exhibit that a ``GridView`` would make, from finished explanations."""
    models: dict[tuple[str, str], int] = {}
    inputs: list[Input] = []

    def cell(result: Findings, original: Pixels | None) -> Cell:
        model = models.setdefault(
            (result.origin.model_name, result.origin.model_digest), len(models)
        )
        inputs.append(Input(result.image, original))
        return Cell(model=model, input=len(inputs) - 1, options=_as_stored(result))

    view = GridView(
        rows=tuple(
            tuple(cell(x, ground) for x in row) for row, ground in zip(rows, originals, strict=True)
        ),
        labels=tuple(labels),
        panels=tuple(panels),
        shown=_shown(rows[0][0], originals[0]),
    )
    source = Source(view.model_dump(mode="json"), list(models), inputs)
    return replace(explanations.grid_exhibit(rows, labels, panels, originals), source=source)


def _as_stored(result: Findings) -> Options:
    return result.origin.options.model_copy(update={"fit": "resize"})  # stored inputs are fitted


def _shown(result: Findings, original: Pixels | None) -> Shown:
    options = result.origin.options
    return Shown(
        threshold=options.threshold,
        adjusted_maps=options.adjusted_maps,
        over_original=original is not None,
    )


class CompareView(View[Sequence[Findings]]):
    kind: Literal["compare"] = "compare"
    options: tuple[Options, ...]
    shown: Shown = Shown()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Sequence[Findings]]:
        results = [
            self.shown.applied_to(BACKEND.explain(models[0], inputs[0].image, each, (), progress))
            for each in self.options
        ]
        return explanations.comparison_exhibit(results, self.shown.ground(inputs[0]))


class Cell(Parameters):
    """One result in a grid, by the numbers of its model and its input."""

    model: int
    input: int
    options: Options


class GridView(View[Sequence[Sequence[Findings]]]):
    kind: Literal["grid"] = "grid"
    rows: tuple[tuple[Cell, ...], ...]
    labels: tuple[str, ...]
    panels: tuple[str, ...]
    shown: Shown = Shown()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Sequence[Sequence[Findings]]]:
        def result(cell: Cell) -> Findings:
            model = models[cell.model]
            offered = available(model, cell.options.method)
            maps = tuple(name for name in self.panels if name in offered)
            options = cell.options.model_copy(update={"maps": maps})
            found = BACKEND.explain(model, inputs[cell.input].image, options, (), progress)
            return self.shown.applied_to(found)

        rows = [[result(cell) for cell in row] for row in self.rows]
        originals = [self.shown.ground(inputs[row[0].input]) for row in self.rows]
        return explanations.grid_exhibit(rows, self.labels, self.panels, originals)
