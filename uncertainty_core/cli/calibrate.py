"""``doubtmap calibrate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uncertainty_core.cli import making, options
from uncertainty_core.cli.console import progress_display
from uncertainty_core.errors import InputError, taking_notes, warn


def calibrate(
    bundle: Annotated[
        str, Argument(help="A bundle's folder, a bundled model, or a name such as timm/resnet50.")
    ],
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write a new bundle here. [default: in place]")] = None,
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
    from uncertainty_core.bundles.folder import SPEC, installed, is_network_name, locate
    from uncertainty_core.cli.destination import check_for_calibration, check_for_named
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
    out = (out or in_place).expanduser()
    if is_network_name(bundle):
        check_for_named(out, model.spec)
    else:
        check_for_calibration(out, locate(bundle), model.spec)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.renamed(options.renames(rename) or {})
        if doubt := doubt_about(model, dataset):
            warn(f"{doubt} Afterwards, such images will pass for ordinary ones.")
        model = recalibrate(model, dataset, presets=wanted, layers=layers, progress=progress)
    model.save(out)
    making.report(model.spec, out)
