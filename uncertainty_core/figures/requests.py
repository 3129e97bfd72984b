"""From a request to its figure, and from a finished explanation back to its request."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from uncertainty_core.analysis.deletion import DeletionRequest, deletion_test
from uncertainty_core.analysis.explain import explain_image
from uncertainty_core.analysis.explanation import (
    CompareRequest,
    ExplainRequest,
    Findings,
    GridCell,
    GridRequest,
    Options,
    R,
    Request,
)
from uncertainty_core.analysis.inversion import InversionRequest, invert
from uncertainty_core.analysis.latent import LatentRequest, latent_steps, latents_for
from uncertainty_core.analysis.regions import RegionRequest, region_map
from uncertainty_core.analysis.sweep import SweepRequest, sweep
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content import explanations, grids
from uncertainty_core.figures.content.blocks import FigureSource, Input, ResultFigure
from uncertainty_core.figures.content.deletions import deletion_figure
from uncertainty_core.figures.content.latents import inversion_figure, latent_figure
from uncertainty_core.figures.content.regions import region_figure
from uncertainty_core.figures.content.sweeps import sweep_figure
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.maps import available
from uncertainty_core.progress import Progress, Run, directly, silent

AnyRequest = (
    ExplainRequest
    | CompareRequest
    | GridRequest
    | SweepRequest
    | DeletionRequest
    | LatentRequest
    | InversionRequest
    | RegionRequest
)


def make_figure(
    request: Request[R],
    models: Sequence[Model],
    inputs: Sequence[Input],
    progress: Progress = silent,
    run: Run = directly,
) -> ResultFigure[R]:
    """Each pass of a model goes through ``run``, without the options that it does not depend on."""
    model, (image, *others) = models[0], (each.image for each in inputs)

    def passes(function: Any, *arguments: object) -> Any:
        return run(function, model, image, *arguments, progress=progress)

    def explained(model: Model, image: Image, options: Options, *background: Image) -> Findings:
        found = explain_image(model, image, options.unweighed(), background, progress, run)
        return found.redrawn(options)

    def in_grid(cell: GridCell, panels: Sequence[str]) -> Findings:
        offered = available(models[cell.model], cell.options.method)
        options = cell.options.model_copy(update={"maps": tuple(x for x in panels if x in offered)})
        return explained(models[cell.model], inputs[cell.input].image, options)

    figure: ResultFigure[Any]
    match request:
        case ExplainRequest(options=options, over_original=over):
            result = explained(model, image, options, *others)
            figure = explanations.explanation_figure(result, inputs[0].ground(over))
        case CompareRequest(options=several, over_original=over):
            results = [explained(model, image, each) for each in several]
            figure = grids.comparison_figure(results, inputs[0].ground(over))
        case GridRequest(rows=cells, labels=labels, panels=panels, over_original=over):
            rows = [[in_grid(cell, panels) for cell in row] for row in cells]
            grounds = [inputs[row[0].input].ground(over) for row in cells]
            figure = grids.grid_figure(rows, labels, panels, grounds)
        case SweepRequest(options=options):
            unweighed = request.model_copy(update={"options": options.unweighed()})
            found = passes(sweep, unweighed, *others)
            figure = sweep_figure(replace(found, frames=[x.redrawn(options) for x in found.frames]))
        case DeletionRequest(options=several, headline=headline):
            figure = deletion_figure(passes(deletion_test, several), headline)
        case LatentRequest(preset=preset):
            figure = latent_figure(model, latent_steps(model, passes(latents_for, preset), request))
        case InversionRequest():
            figure = inversion_figure(model, passes(invert, request))
        case RegionRequest():
            figure = region_figure(model, passes(region_map))
    names = [(each.name, each.digest) for each in models]
    return replace(figure, source=FigureSource(request, names, inputs))


def figure_of(result: Findings, original: Pixels | None = None) -> ResultFigure[Findings]:
    """The figure that an ``ExplainRequest`` would make, from a finished explanation."""
    request = ExplainRequest(options=_as_stored(result), over_original=original is not None)
    inputs = [Input(result.image, original), *map(Input, result.origin.background)]
    source = FigureSource(request, [_model_of(result)], inputs)
    return replace(explanations.explanation_figure(result, original), source=source)


def grid_of(
    rows: Sequence[Sequence[Findings]],
    labels: Sequence[str],
    panels: Sequence[str],
    originals: Sequence[Pixels | None],
) -> ResultFigure[Sequence[Sequence[Findings]]]:
    """The same for a ``GridRequest``."""
    models = list(dict.fromkeys(_model_of(result) for row in rows for result in row))
    inputs, cells = list[Input](), list[list[GridCell]]()
    for row, original in zip(rows, originals, strict=True):
        cells.append([])
        for result in row:
            model = models.index(_model_of(result))
            cells[-1].append(GridCell(model=model, input=len(inputs), options=_as_stored(result)))
            inputs.append(Input(result.image, original))
    over = all(each is not None for each in originals)
    request = GridRequest.of(rows=cells, labels=labels, panels=panels, over_original=over)
    source = FigureSource(request, models, inputs)
    return replace(grids.grid_figure(rows, labels, panels, originals), source=source)


def _as_stored(result: Findings) -> Options:
    return result.origin.options.model_copy(update={"fit": "resize"})  # stored inputs are fitted


def _model_of(result: Findings) -> tuple[str, str]:
    return result.origin.model_name, result.origin.model_digest
