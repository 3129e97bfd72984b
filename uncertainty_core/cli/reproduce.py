"""``doubtmap reproduce``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display
from uncertainty_core.files import shortened


def reproduce(
    archive: Annotated[Path, Argument(help="A zip that Export made.")],
    out: Annotated[
        Path | None,
        Option(help="A folder for the figure and its arrays. [default: beside the zip]"),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option("--model", help="A bundle, if it is not a bundled model. Repeatable."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        Option("--input", help="The image or scan, if the zip withholds it. Repeatable."),
    ] = None,
    kind: Annotated[
        Literal["png", "pdf", "svg"] | None, Option("--format", help="[default: as in the zip]")
    ] = None,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Make an exported figure again, and say whether its numbers come out the same."""
    from uncertainty_core.api.sources import images_in
    from uncertainty_core.backend.shared import BACKEND
    from uncertainty_core.figures.storage.archive import read_archive, to_npz
    from uncertainty_core.inputs.file import reading
    from uncertainty_core.requests import reproduce as again

    stored = read_archive(archive)
    out = out or archive.with_name(f"{shortened(archive.stem, 240)}-reproduced")
    outputs.check_folder(out)
    BACKEND.device = device
    offered = [options.load_classifier(name, device, model_factory) for name in models or ()]
    images = [image for x in options.expanded(inputs or ()) for image in images_in(Path(x))]
    kind = kind or stored.manifest.figure_format
    with progress_display(announce=False) as progress, reading(archive.name):
        result = again.reproduce(stored, offered, images, progress)
        figure = stored.manifest.options.file(result.blocks, kind)
    files = {f"figure.{kind}": figure, "arrays.npz": to_npz(result.arrays)}
    subject = stored.manifest.model_dump(mode="json", exclude={"versions"})
    print(f"{result.outcome} Saved {outputs.write_outputs(out, files, subject)[0]}.")
