"""``doubtmap calibrate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uncertainty_core.cli import making, options
from uncertainty_core.cli.console import progress_display
from uncertainty_core.errors import InputError, warn


def calibrate(
    bundle: Annotated[str, Argument(help="A bundle's folder, or a bundled model's name.")],
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write a new bundle here. [default: in place]")] = None,
    presets: options.Presets = None,
    layers: options.Layers = None,
    groups: options.Groups = None,
    rename: options.Rename = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Teach a model what ordinary images look like at a new site. Its weights stay as they are."""
    from uncertainty_core.analysis.ownership import doubt_about
    from uncertainty_core.api.models import load_model
    from uncertainty_core.backend.loading import classifier
    from uncertainty_core.bundles.folder import SPEC, installed, locate
    from uncertainty_core.cli.destination import check_for_calibration
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.training.recalibrate import recalibrate
    from uncertainty_core.training.recipe import Recipe

    wanted = Recipe.of(presets=presets).presets if presets else ()
    if out is None and bundle in installed():
        raise InputError(f"{bundle} comes with Doubtmap and is not changed. Add --out FOLDER.")
    model = classifier(load_model(bundle, device, factory=options.import_factory(model_factory)))
    in_place = Path(bundle).parent if Path(bundle).name == SPEC else Path(bundle)
    out = (out or in_place).expanduser()
    check_for_calibration(out, locate(bundle), model.spec)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.renamed(options.renames(rename) or {})
        if doubt := doubt_about(model, dataset):
            warn(f"{doubt} Afterwards, such images will pass for ordinary ones.")
        model = recalibrate(model, dataset, presets=wanted, layers=layers, progress=progress)
    model.save(out)
    making.report(model.spec, out)
