"""``doubtmap explain``."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from uncertainty_core.cli import options
from uncertainty_core.cli.console import complain, progress_display, say
from uncertainty_core.errors import InputError


def explain(
    images: Annotated[list[Path], Argument(help="Pictures, or DICOM or NIfTI files.")],
    model_name: options.ModelName,
    method: Annotated[
        Literal["fullgrad", "ig", "shap", "gradcam"], Option(help="The attribution method.")
    ] = "fullgrad",
    out: Annotated[
        Path | None, Option(help="A folder for each image's figure, arrays and manifest.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per image.")] = False,
    fit: options.Fit = "auto",
    preset: options.Preset = None,
    model_factory: options.ModelFactory = None,
) -> None:
    """Say what a model makes of each image, and save its maps."""
    from uncertainty_core.analysis.explanation import Options
    from uncertainty_core.api import load_model, read_image
    from uncertainty_core.backend.shared import BACKEND
    from uncertainty_core.figures.export import save_result
    from uncertainty_core.figures.words import verdict

    model = load_model(model_name, factory=options.import_factory(model_factory))
    request = Options(method=method, fit=fit, preset=preset)
    failed, stems = False, Counter[str]()
    for path in images:
        try:
            image = read_image(path)
        except InputError as error:  # the other images still get their answer
            complain(str(error))
            failed = True
            continue
        with progress_display(announce=False) as progress:
            result = BACKEND.explain(model, image, request, progress=progress)
        if out:
            stems[path.stem.casefold()] += 1
            repeat = stems[path.stem.casefold()]
            save_result(
                result, out, f"{path.stem[:150]}-{method}-{f'{repeat}-' if repeat > 1 else ''}"
            )
        for note in filter(None, (*result.image.notes, *result.warnings, result.origin.notice)):
            say(f"{path.name}: {note}")
        row = result.row()
        scores = ", ".join(
            f"{name} {row[name]:.2f}" for name in ("belief", "vacuity", "dissonance")
        )
        line = (
            json.dumps({"image": str(path)} | row)
            if as_json
            else f"{path}: {verdict(result)} ({scores})"
        )
        print(line, flush=True)
    if failed:
        raise Exit(2)
