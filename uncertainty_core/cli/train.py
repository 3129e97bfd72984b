"""``doubtmap train``."""

from typing import Annotated, Literal

from typer import Option

from uncertainty_core.cli import making, options


def train(
    data: options.Data,
    out: making.Out,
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
    size: making.Size = None,
    epochs: making.Epochs = None,
    head_epochs: Annotated[
        int | None, Option(help="Epochs for the head alone, before the backbone joins in.")
    ] = None,
    learning_rate: Annotated[float | None, Option(help="The backbone's peak rate.")] = None,
    loss: Annotated[
        Literal["log", "digamma", "squared"] | None, Option(help="[default: log]")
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
    """Train an evidential model on a data set, and calibrate it. Run it again to resume."""
    from uncertainty_core.training.recipe import Recipe

    recipe = Recipe.of(
        recipe_file,
        arch=arch,
        pretrained=pretrained,
        size=size,
        epochs=epochs,
        head_epochs=head_epochs,
        learning_rate=learning_rate,
        loss=loss,
        kl_weight=kl_weight,
        rename=options.renames(rename),
        presets=presets or None,
        seed=seed,
    )
    making.make_bundle(
        data,
        out,
        recipe,
        groups=groups,
        download=download,
        weights=weights,
        model_factory=None,
        novel=novel,
        device=device,
        then_open=then_open,
    )
