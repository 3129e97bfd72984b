"""``doubtmap reproduce``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from uncertainty_core.cli import options
from uncertainty_core.cli.console import progress_display

if TYPE_CHECKING:
    from uncertainty_core.inputs.image import Image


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
    from uncertainty_core.api.models import load_model
    from uncertainty_core.backend.loading import classifier
    from uncertainty_core.backend.shared import BACKEND
    from uncertainty_core.figures.archive import read_archive, to_npz
    from uncertainty_core.files import replace_file
    from uncertainty_core.inputs.source import reading
    from uncertainty_core.views import reproduce as again

    stored, factory = read_archive(archive), options.import_factory(model_factory)
    BACKEND.device = device
    offered = [classifier(load_model(name, device, factory=factory)) for name in models or ()]
    images = [image for path in inputs or () for image in _images_in(path)]
    kind = kind or stored.manifest.figure_format
    with progress_display(announce=False) as progress, reading(archive.name):
        result = again.reproduce(stored, offered, images, progress)
        figure = stored.manifest.printing.file(result.plate, kind)
    out = out or archive.with_name(f"{archive.stem}-reproduced")
    replace_file(out / f"figure.{kind}", figure)
    replace_file(out / "arrays.npz", to_npz(result.arrays))
    print(f"{result.outcome} Saved {out / f'figure.{kind}'}.")


def _images_in(path: Path) -> "list[Image]":
    """The file as one image, and as a volume's slices: a figure may be of either."""
    from uncertainty_core.inputs.read import read_image, read_volume
    from uncertainty_core.inputs.source import File

    file = File.of(path)
    is_series = file.is_folder or file.kind == "zip"
    is_scan = is_series or file.kind in ("dicom", "nifti")
    return ([] if is_series else [read_image(path)]) + list(
        read_volume(path).slices if is_scan else ()
    )
