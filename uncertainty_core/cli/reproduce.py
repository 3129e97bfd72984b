"""``doubtmap reproduce``."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display
from uncertainty_core.files import file_digest, real, shortened


def reproduce(
    archive: Annotated[Path, Argument(help="A zip that Export made.")],
    out: Annotated[
        Path | None,
        options.out_option("A folder for the figure and its arrays. [default: beside the zip]"),
    ] = None,
    force: options.Force = False,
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
    include_input: options.IncludeInput = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Make an exported figure again, and say whether its numbers come out the same."""
    from uncertainty_core.api import reproduce as again
    from uncertainty_core.api.exporting import images_in
    from uncertainty_core.devices import choose_device
    from uncertainty_core.figures.storage.archive import read_archive, to_npz
    from uncertainty_core.inputs.file import reading

    stored = read_archive(archive)
    out = out or archive.with_name(f"{shortened(archive.stem, 240)}-reproduced")
    kind = kind or stored.manifest.figure_format
    paths = [Path(each) for each in options.expanded(inputs or ())]
    drawing, arrays = names = f"figure.{kind}", "arrays.npz"
    sources = {real(each) for each in (archive, *paths)}
    made_of = [each.digest for each in stored.manifest.models]
    made_of += [each.digest for each in stored.manifest.inputs] or [file_digest(archive)]
    subject = json.dumps([stored.manifest.request, made_of], sort_keys=True)
    saved = outputs.ResultFiles(out, "", names, [subject], force, sources)
    chosen = choose_device(device)
    offered = [options.load_classifier(name, device, model_factory) for name in models or ()]
    images = [image for path in paths for image in images_in(path)]
    with progress_display(announce=False) as progress, reading(archive.name):
        result = again.reproduce(stored, offered, images, chosen, progress, include_input or None)
        figure = stored.manifest.options.file(result.blocks, kind)
    saved.write({drawing: figure, arrays: to_npz(result.arrays)})
    print(f"{result.outcome} Saved {saved.path(drawing)}.")
