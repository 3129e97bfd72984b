"""What ``train``, ``adapt`` and ``calibrate`` have in common."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, resumable, say
from uncertainty_core.errors import InputError
from uncertainty_core.files import check_writable, real

if TYPE_CHECKING:
    from uncertainty_core.bundles.model import Model
    from uncertainty_core.bundles.spec import Description
    from uncertainty_core.evaluation.outcome import Memo
    from uncertainty_core.regression.regressor import Regressor
    from uncertainty_core.training.recipe import Recipe
    from uncertainty_core.training.run import TrainingRun

Out = Annotated[Path, options.out_option("The bundle's folder.")]
RecipeFile = Annotated[
    Path | None, Option("--recipe", help="A TOML file of further options, and the card's text.")
]
Weights = Annotated[
    Path | None, Option(help="Your own weights for the architecture: safetensors or a state dict.")
]
Novel = Annotated[
    list[str] | None,
    Option("--ood", help="A set of other images to measure against, never trained on. Repeatable."),
]
Epochs = Annotated[int | None, Option(help="[default: by the size of the set]")]
SizeOption = Annotated[int | None, Option(help="The side of the network's input, in pixels.")]
Mean = Annotated[
    str | None, Option(metavar="R,G,B", help="The input normalisation that the network expects.")
]
Std = Annotated[str | None, Option(metavar="R,G,B", help="Likewise. [default: the library's]")]
Seed = Annotated[int | None, Option(help="[default: 0]")]
Open = Annotated[bool, Option("--open", help="Then open the model and its data in the app.")]


def make_classifier(
    data: str,
    recipe: "Recipe",
    run: "TrainingRun",
    groups: Path | None,
    weights: Path | None,
    novel: Sequence[str],
    download: bool,
    model_factory: str | None = None,
) -> "Model":
    import torch

    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.training.pretrained import load_weights
    from uncertainty_core.training.train import train

    if weights and not (recipe.arch or model_factory):
        raise InputError("--weights does not say what they are for. Add --arch.")
    torch.manual_seed(recipe.seed)
    factory = options.import_factory(model_factory)
    network = factory() if factory else None
    if network is not None and weights:
        load_weights(network, weights)
    dataset = read_dataset(data, groups=groups, download=download, progress=run.progress)
    others = [read_dataset(x, download=download, progress=run.progress) for x in novel]
    return train(dataset, recipe, run, network=network, weights=weights, novel=others)


def make_lesion_model(
    manifest: Path,
    recipe: "Recipe",
    run: "TrainingRun",
    weights: Path | None,
    novel: Sequence[str],
    download: bool,
) -> "Model":
    from uncertainty_core.inputs.datasets.outlined import read_outlined
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.training.lesions.train import check_options, train_lesions

    check_options(recipe)
    others = [read_dataset(x, download=download, progress=run.progress) for x in novel]
    scans = read_outlined(manifest, run.progress)
    return train_lesions(scans, manifest.stem, recipe, run, weights=weights, novel=others)


def make_regressor(
    data: Path,
    recipe: "Recipe",
    run: "TrainingRun",
    memo: "Memo",
    target: str | None,
    ignore: Sequence[str],
    novel: Sequence[str],
) -> "Regressor":
    """Of ``target``; or with none, of the errors of a detector's boxes."""
    from uncertainty_core.detection.train import train_detector
    from uncertainty_core.inputs.coco import read_coco
    from uncertainty_core.regression.cases import training_cases
    from uncertainty_core.regression.train import train_regressor

    if target:
        return train_regressor(training_cases(data, target, ignore), target, recipe, run, novel)
    return train_detector(read_coco(data), recipe, run, memo).meta


@contextmanager
def training(
    out: Path, force: bool, weights: Path | None, device: str
) -> "Iterator[tuple[TrainingRun, Memo]]":
    """The run's checkpoints stay beside ``out`` until the block has saved its model."""
    from uncertainty_core.backend.device import choose_device
    from uncertainty_core.bundles.folder import read_description
    from uncertainty_core.training.run import TrainingRun, checkpoints_for, clear_checkpoints

    chosen = choose_device(device)
    outputs.check_model_folder(out, force, weights)
    check_writable(checkpoints_for(out))
    with resumable("training", str(real(out))) as memo, progress_display() as progress:
        yield TrainingRun(chosen, progress, checkpoints_for(out)), memo
    clear_checkpoints(checkpoints_for(out))
    report(read_description(out), out)


def save(model: "Model | Regressor", out: Path, force: bool) -> None:
    outputs.check_model_folder(out, force)  # again, as another run may have finished meanwhile
    model.save(out)


def offer(
    out: Path, data: list[str], model_factory: str | None, device: str, then_open: bool
) -> None:
    """Open the new bundle in the app, or say how to."""
    from uncertainty_core.cli.app import app

    if then_open:
        app(data=data, models=[str(out)], model_factory=model_factory, device=device)
        return
    flags = [flag for each in data for flag in ("--data", each)]
    flags += ["--model-factory", model_factory] if model_factory else []
    say(f"See it with: {shlex.join(['doubtmap', '--models', str(out), *flags])}")


def report(spec: "Description", out: Path) -> None:
    """Print the figures that the card holds."""
    print(f"Saved {out}. {spec.about.notice}".strip())
    width = max((len(measure.name) for measure in spec.measures), default=0)
    for measure in spec.measures:
        print(f"  {measure.name:<{width}}  {measure.spelt(measure.value):>6}  on {measure.on}")
