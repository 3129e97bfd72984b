"""``doubtmap evaluate detection``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, resumable, say
from uncertainty_core.errors import InputError


def detection(
    annotations: Annotated[Path, Argument(help="A COCO JSON file.")],
    model_name: options.ModelName,
    folds: Annotated[int, Option(min=2, max=20)] = 5,
    severity: Annotated[
        int | None,
        Option(min=1, max=5, help="Also measure under five corruptions of this severity."),
    ] = None,
    out: options.TableFile = None,
    device: options.Device = "auto",
) -> None:
    """Cross-validate a detection model's recipe by image. Run it again to resume."""
    from uncertainty_core.detection.detector import Detector
    from uncertainty_core.detection.evaluate import evaluate_detector
    from uncertainty_core.figures.storage.export import write_table
    from uncertainty_core.inputs.coco import read_coco

    outputs.check_named_file(out, annotations)
    scenes, model = read_coco(annotations), options.load(model_name, device)
    if not isinstance(model, Detector):
        raise InputError(f"{model.name} is not a detection model. Use doubtmap evaluate ood.")
    with progress_display() as progress, resumable("detection", str(annotations.resolve())) as memo:
        table = evaluate_detector(model, scenes, folds, severity, memo, progress)
    if out:
        write_table(out, table)
    figures = table.apply("{0[value]:.2f} ({0[low]:.2f} to {0[high]:.2f})".format, axis=1)
    rows = ["images", "boxes", "poor", "method"]
    wide = table.assign(text=figures).pivot_table("text", rows, "measure", "first", "", sort=False)
    print(wide.to_string())
    if model.spec.about.notice:
        say(model.spec.about.notice)
