"""``doubtmap review``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from uncertainty_core.cli import options
from uncertainty_core.cli.console import say
from uncertainty_core.errors import InputError


class ReviewCommand(TyperCommand):
    """``--prediction`` takes all the paths after it, which is what a shell's ``*`` gives it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt, option = list[str](), ""
        for each in args:
            if each.startswith("-"):
                option = each
            elif option == "--prediction" != spelt[-1]:
                spelt.append(option)
            spelt.append(each)
        return super().parse_args(ctx, spelt)


def review(
    scans: Annotated[
        list[Path],
        Argument(help="NIfTI files, DICOM series as folders or zips, or folders of them."),
    ],
    out: Annotated[
        Path, options.out_option("A folder for the worklist, and each case's report and maps.")
    ],
    model_name: Annotated[
        str | None, Option("--model", help="A bundled model, or a bundle's folder.")
    ] = None,
    prediction: Annotated[
        list[Path] | None,
        Option(help="In place of --model: your model's output, a file or a folder for each fold."),
    ] = None,
    classes: Annotated[
        str | None, Option(help="The prediction's classes, with commas, the background first.")
    ] = None,
    by_folder: Annotated[
        bool,
        Option("--by-folder", help="Each folder is a patient's, and each one in that a study's."),
    ] = False,
    force: options.Force = False,
    dicom: Annotated[
        bool,
        Option("--dicom", help="Write DICOM too. Those files carry the patient's identifiers."),
    ] = False,
    include_input: options.IncludeInput = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Write each scan's report and maps, and a worklist. Run again, it resumes."""
    if bool(model_name) == bool(prediction):
        raise InputError("Give either --model, such as glioma, or your own model's --prediction.")
    if classes and not prediction:
        raise InputError("--classes names those of a --prediction. Leave it out.")
    from uncertainty_core.bundles.spec import NOTICE
    from uncertainty_core.cli import outputs
    from uncertainty_core.cli.review_inputs import Failures, find_scans, with_predictions
    from uncertainty_core.cli.review_run import WORKLIST, ReviewRun
    from uncertainty_core.files import real

    model = options.load_classifier(model_name, device, model_factory) if model_name else None
    given, predicted = (
        [Path(each).expanduser() for each in options.expanded(paths or [])]
        for paths in (scans, prediction)
    )
    failures = Failures()
    found = find_scans(given, out, by_folder, predicted, failures)
    if not (found or failures.messages):
        raise InputError("No scan was found. Give NIfTI files, DICOM series or exported slices.")
    if found := with_predictions(found, predicted, failures) if predicted else found:
        known_as: tuple[str, ...] = (
            repr(
                sorted({real(path).parent if path.is_file() else real(path) for path in predicted})
            ),
        )
        if model and model_name:
            known_as = outputs.identities(model_name, model.digest)
        names = [name.strip() for name in classes.split(",")] if classes else None
        ReviewRun(found, model, names, known_as, out, force, dicom, include_input, failures).run()
        say(f"The worklist is {out / WORKLIST}. {NOTICE}")
    if failures.messages:
        raise Exit(2)
