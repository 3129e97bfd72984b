"""``doubtmap explain``."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import complain, progress_display, say
from uncertainty_core.errors import InputError
from uncertainty_core.files import file_digest, real, shortened

if TYPE_CHECKING:
    from uncertainty_core.bundles.spec import Spec

FORMATS = ("png", "pdf", "svg", "csv", "tex", "npz", "zip")


def explain(
    images: Annotated[list[Path], Argument(help="Pictures, or DICOM or NIfTI files.")],
    model_name: options.ModelName,
    method: Annotated[
        Literal["auto", "fullgrad", "ig", "shap", "gradcam", "local"],
        Option(
            parser=str,  # which lets a function's name pass too
            metavar="auto|fullgrad|ig|shap|gradcam|local|MODULE:FUNCTION",
            help="auto is local, an opinion at each place, where the model has it, and else "
            "fullgrad.",
        ),
    ] = "auto",
    target: Annotated[
        str | None,
        Option(metavar="CLASS", help="Map this class, by name or index. [default: the answer]"),
    ] = None,
    versus: Annotated[
        str | None,
        Option(metavar="CLASS", help="Add a map of the target's contrast with this class."),
    ] = None,
    maps: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="NAME",
            help="A map to draw, such as classes, contrast or conflict. Repeatable. "
            "[default: the method's usual ones]",
        ),
    ] = None,
    layer: Annotated[
        str | None, Option(help="The layer that Grad-CAM reads. [default: the last with places]")
    ] = None,
    out: Annotated[
        Path | None, options.out_option("A folder for each image's figure, arrays and manifest.")
    ] = None,
    force: options.Force = False,
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
            metavar="|".join(FORMATS),
            help="Write this into --out, instead of the three usual files. Repeatable.",
        ),
    ] = None,
    size: Annotated[
        Literal["screen", "one-column", "two-columns", "slide"], Option(help="For --format.")
    ] = "screen",
    theme: Annotated[Literal["light", "dark"], Option(help="For --format.")] = "light",
    dpi: Annotated[int, Option(min=50, max=1200, help="For --format.")] = 300,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per image.")] = False,
    fit: options.FitOption = "auto",
    preset: options.PresetOption = None,
    include_input: options.IncludeInput = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Say what a model makes of each image, and save its maps."""
    from uncertainty_core.analysis.explain import check_request, explain_image
    from uncertainty_core.analysis.explanation import Options
    from uncertainty_core.figures.content.map_panels import ORIGINAL_SIDE
    from uncertainty_core.figures.content.words import verdict
    from uncertainty_core.figures.drawing.options import FigureOptions
    from uncertainty_core.figures.requests import figure_of
    from uncertainty_core.figures.storage.export import RESULT_FILES, export, result_files
    from uncertainty_core.inputs.image import shrink
    from uncertainty_core.inputs.read import read_for_model
    from uncertainty_core.preprocessing.fitting import is_cropped

    if unknown := set(formats or ()) - set(FORMATS):
        raise InputError(f'Unknown format "{unknown.pop()}". Choose from {", ".join(FORMATS)}.')
    if formats and not out:
        raise InputError("--format has nowhere to write. Add --out FOLDER.")
    figure_options = FigureOptions.for_size(size, theme=theme, dpi=dpi)
    model = options.load_classifier(model_name, device, model_factory)
    request = Options.for_model(
        model,
        method if method == "auto" else options.methods_named([method])[0],
        layer=layer,
        target=_class(target, model.spec),
        versus=_class(versus, model.spec),
        maps=maps,
        fit=fit,
        preset=preset,
    )
    check_request(model, request)
    paths = [Path(each).expanduser() for each in options.expanded(images)]
    names = [f".{x}" for x in formats or ()] or [f"-{x}" for x in RESULT_FILES]
    known_as = outputs.identities(model_name, model.digest)
    saved = _result_files(paths, out, request.method_name, names, known_as, force) if out else {}
    failed = False
    for path in paths:
        try:
            image = read_for_model(path)
        except InputError as error:  # the other images still get their answer
            complain(str(error))
            failed = True
            continue
        with progress_display(announce=False) as progress:
            result = explain_image(model, image, request, progress=progress)
        if out:
            shown = include_input or None  # False would withhold even a photo
            whole = shrink(image.pixels, ORIGINAL_SIDE) if is_cropped(result.image) else None
            figure = figure_of(result, whole)
            if formats:
                files = {
                    f".{x}": export(figure, x, figure_options, include_input=shown) for x in formats
                }
            else:
                files = {f"-{name}": each for name, each in result_files(figure, shown).items()}
            saved[path].write(files)
        for note in filter(None, (*result.image.notes, *result.warnings, result.origin.notice)):
            say(f"{path.name}: {note}")
        row = result.row()
        if as_json:
            print(json.dumps({"image": str(path)} | row), flush=True)
        else:
            scores = ", ".join(f"{x} {row[x]:.2f}" for x in ("belief", "vacuity", "dissonance"))
            print(f"{path}: {verdict(result)} ({scores})", flush=True)
    if failed:
        raise Exit(2)


def _result_files(
    images: list[Path],
    out: Path,
    method: str,
    names: list[str],
    model: tuple[str, str],
    force: bool,
) -> dict[Path, outputs.ResultFiles]:
    """Images of one name are numbered by their paths, so the order given does not matter."""
    paths, sources, saved = sorted(set(filter(os.path.exists, images))), set(map(real, images)), {}
    stems = [f"{shortened(path.stem[:150], 180)}-{method[:40]}" for path in paths]
    for path, usual, stem in zip(paths, stems, outputs.numbered(stems), strict=True):
        inputs = [file_digest(path)]
        saved[path] = outputs.ResultFiles(out, stem, names, inputs, force, sources, model)
        if stem != usual:
            say(f"{path}: another image has its name, so its files begin with {stem}.")
    return saved


def _class(text: str | None, spec: "Spec") -> str | int | None:
    """A name, or an index where no class has that name."""
    if text is not None and text.isdecimal() and spec.class_index(text) is None:
        return int(text)
    return text
