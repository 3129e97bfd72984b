"""``doubtmap calibrate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from uncertainty_core.cli import making, options, outputs
from uncertainty_core.cli.console import progress_display
from uncertainty_core.errors import InputError, taking_notes, warn
from uncertainty_core.files import real, unused_path


def calibrate(
    bundle: Annotated[
        str, Argument(help="A bundle's folder, a bundled model, or a name such as timm/resnet50.")
    ],
    data: options.Data,
    out: Annotated[
        Path | None,
        options.out_option("Write a new bundle here. [default: in place, with --force]"),
    ] = None,
    force: options.Force = False,
    presets: options.Presets = None,
    layers: options.LayersOption = None,
    groups: options.Groups = None,
    rename: options.Rename = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Teach a model what ordinary images look like at a new site. They need no labels."""
    from uncertainty_core.analysis.ownership import doubt_about
    from uncertainty_core.bundles.folder import SPEC, installed, is_network_name
    from uncertainty_core.bundles.saving import copy_bundle
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.training.recalibrate import recalibrate
    from uncertainty_core.training.recipe import Recipe

    wanted = Recipe.of(presets=presets).presets if presets else ()
    if out is None and bundle in installed():
        raise InputError(f"{bundle} comes with Doubtmap and is not changed. Add --out FOLDER.")
    if out is None and is_network_name(bundle):
        raise InputError(f"{bundle} has no folder to be changed in. Add --out FOLDER.")
    with taking_notes():  # that it is not calibrated yet
        model = options.load_classifier(bundle, device, model_factory)
    in_place = Path(bundle).parent if Path(bundle).name == SPEC else Path(bundle)
    out = out or in_place.expanduser()
    outputs.check_model_folder(out, force)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.renamed(options.renames(rename) or {})
        if doubt := doubt_about(model, dataset):
            warn(f"{doubt} Afterwards, such images will pass for ordinary ones.")
        model = recalibrate(model, dataset, presets=wanted, layers=layers, progress=progress)
    if doubt and force and (out / SPEC).is_file():  # its own images may be long gone
        copy_bundle(out, kept := unused_path(real(out), ".bak"))
        warn(f"As the images seem foreign, the earlier model is kept in {kept}.")
    making.save(model, out, force)
    making.report(model.spec, out)
