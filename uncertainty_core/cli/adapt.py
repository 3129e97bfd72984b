"""``doubtmap adapt``."""

from typing import Annotated

from typer import Argument

from uncertainty_core.cli import making, options


def adapt(
    backbone: Annotated[
        str,
        Argument(
            help="A name such as timm/resnet50.a1_in1k or facebook/dinov2-small; "
            "or MODULE:FUNCTION, a function that returns your own network."
        ),
    ],
    data: options.Data,
    out: making.Out,
    force: options.Force = False,
    weights: making.Weights = None,
    size: making.SizeOption = None,
    mean: making.Mean = None,
    std: making.Std = None,
    epochs: making.Epochs = None,
    groups: options.Groups = None,
    rename: options.Rename = None,
    presets: options.Presets = None,
    recipe_file: making.RecipeFile = None,
    novel: making.Novel = None,
    seed: making.Seed = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
    then_open: making.Open = False,
) -> None:
    """Put an evidential head on a frozen, ordinary classifier, and calibrate it."""
    from uncertainty_core.training.recipe import Recipe

    model_factory = model_factory or (backbone if ":" in backbone else None)
    recipe = Recipe.of(
        recipe_file,
        arch=backbone,
        frozen=True,
        size=size,
        mean=mean.split(",") if mean else None,
        std=std.split(",") if std else None,
        epochs=epochs,
        rename=options.renames(rename),
        presets=presets or None,
        seed=seed,
    )
    with making.training(out, force, weights, device) as (run, _):
        model = making.make_classifier(
            data, recipe, run, groups, weights, novel or [], download, model_factory
        )
        making.save(model, out, force)
    making.offer(out, [data], model_factory, device, then_open)
