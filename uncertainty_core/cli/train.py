"""``doubtmap train``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from uncertainty_core.cli import making, options
from uncertainty_core.errors import InputError


def train(
    data: options.Data,
    out: making.Out,
    force: options.Force = False,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Predict this number, from a table or a manifest."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out. Repeatable.")
    ] = None,
    arch: Annotated[
        str | None,
        Option(
            help="lenet, resnet18-cut, resnet18-small, or any timm or torchvision name. "
            "[default: by the data]"
        ),
    ] = None,
    pretrained: Annotated[
        bool | None, Option("--pretrained/--no-pretrained", help="Start from ImageNet weights.")
    ] = None,
    weights: making.Weights = None,
    size: making.SizeOption = None,
    epochs: making.Epochs = None,
    head_epochs: Annotated[
        int | None, Option(help="Epochs for the head alone, before the backbone joins in.")
    ] = None,
    learning_rate: Annotated[float | None, Option(help="The backbone's peak rate.")] = None,
    method: Annotated[
        Literal["edl", "r-edl", "i-edl", "red", "h-edl", "postnet"] | None,
        Option(help="How evidence is learnt. [default: edl]"),
    ] = None,
    loss: Annotated[
        Literal["log", "digamma", "squared", "der", "ur-ern"] | None,
        Option(help="[default: log, or der for numbers]"),
    ] = None,
    kl_weight: Annotated[
        float | None, Option(help="Much above 0.01 erases dissonance. [default: 0.002]")
    ] = None,
    groups: options.Groups = None,
    rename: options.Rename = None,
    presets: options.Presets = None,
    recipe_file: making.RecipeFile = None,
    novel: making.Novel = None,
    seed: making.Seed = None,
    download: options.Download = False,
    device: options.Device = "auto",
    then_open: making.Open = False,
) -> None:
    """Train and calibrate a model on images, masks, a table or COCO JSON. Resumes if rerun."""
    from uncertainty_core.inputs.datasets.outlined import has_masks
    from uncertainty_core.training.recipe import Recipe

    recipe = Recipe.of(
        recipe_file,
        arch=arch,
        pretrained=pretrained,
        size=size,
        epochs=epochs,
        head_epochs=head_epochs,
        learning_rate=learning_rate,
        method=method,
        loss=loss,
        kl_weight=kl_weight,
        rename=options.renames(rename),
        presets=presets or None,
        seed=seed,
    )
    path, novel = Path(data).expanduser(), novel or []
    browsable: list[str] = []  # the app can show only a classifier's data
    if ignore and not target:
        raise InputError("--ignore is for a table's columns. Add --target COLUMN.")
    is_regression = target or data.lower().endswith(".json")
    if is_regression and (groups or weights or (novel and not target)):
        raise InputError(
            "--groups and --weights are for classifiers, and --ood is not for detection. "
            "Leave that out."
        )
    if not is_regression:
        _check_is_manifest(path)
    with making.training(out, force, weights, device) as (run, memo):
        save = partial(making.save, out=out, force=force)
        if is_regression:
            save(making.make_regressor(path, recipe, run, memo, target, ignore or (), novel))
        elif recipe.arch or not has_masks(path):
            save(making.make_classifier(data, recipe, run, groups, weights, novel, download))
            browsable.append(data)
        elif groups:
            raise InputError("--groups is not for masks. Give the manifest a subject column.")
        else:
            save(making.make_lesion_model(path, recipe, run, weights, novel, download))
    making.offer(out, browsable, None, device, then_open)


def _check_is_manifest(path: Path) -> None:
    """Without ``--target``, a table can only be a list of images."""
    from uncertainty_core.inputs.datasets.manifest import COLUMNS
    from uncertainty_core.inputs.datasets.read import is_table
    from uncertainty_core.inputs.read import read_file
    from uncertainty_core.inputs.tables.read import parse_table

    if is_table(path) and path.is_file():
        try:
            parse_table(path.name, read_file(path), {"path": COLUMNS["path"]})
        except InputError as error:
            raise InputError(f"{error} For a table of numbers, give --target COLUMN.") from error
