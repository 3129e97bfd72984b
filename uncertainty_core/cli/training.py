"""``doubtmap train``, ``adapt`` and ``calibrate``, which each make a bundle."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.app import app
from uncertainty_core.cli.console import progress_display, resumable, say
from uncertainty_core.errors import InputError, capture_warnings, warn
from uncertainty_core.files import check_writable, real, unused_path

if TYPE_CHECKING:
    from uncertainty_core.bundles.model import AnyModel
    from uncertainty_core.bundles.spec import Description
    from uncertainty_core.tasks.protocol import Task, TrainingRequest

Out = Annotated[Path, options.out_option("The bundle's folder.")]
RecipeFile = Annotated[
    Path | None, Option("--recipe", help="A TOML file of further options, and the card's text.")
]
Weights = Annotated[
    Path | None, Option(help="Your own weights for the architecture: safetensors or a state dict.")
]
OodSets = Annotated[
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


def _train_and_save(
    task: "Task[Any]", request: "TrainingRequest", out: Path, force: bool, device: str
) -> "Description":
    """Train, save and report. The run's checkpoints stay beside ``out`` until it is saved."""
    from uncertainty_core.devices import choose_device
    from uncertainty_core.training.checkpoints import (
        TrainingRun,
        checkpoints_for,
        clear_checkpoints,
    )

    chosen, checkpoints = choose_device(device), checkpoints_for(out)
    outputs.check_model_folder(out, force, request.weights)
    check_writable(checkpoints)
    with resumable("training", str(real(out))) as memo, progress_display() as progress:
        model = task.train(request, TrainingRun(chosen, progress, checkpoints), memo)
    save(model, out, force)
    clear_checkpoints(checkpoints)
    return model.spec


def save(model: "AnyModel", out: Path, force: bool) -> None:
    """Save the bundle, and print the measures on its card."""
    outputs.check_model_folder(out, force)  # again, as another run may have finished meanwhile
    model.save(out)
    print(f"Saved {out}. {model.spec.about.notice}".strip())
    width = max((len(measure.name) for measure in model.spec.measures), default=0)
    for measure in model.spec.measures:
        print(f"  {measure.name:<{width}}  {measure.spelt(measure.value):>6}  on {measure.on}")


def _open_in_app(
    out: Path, data: list[str], model_factory: str | None, device: str, then_open: bool
) -> None:
    """Open the new bundle in the app, or say how to."""
    if then_open:
        app(data=data, models=[str(out)], model_factory=model_factory, device=device)
        return
    flags = [flag for each in data for flag in ("--data", each)]
    flags += ["--model-factory", model_factory] if model_factory else []
    say(f"See it with: {shlex.join(['doubtmap', '--models', str(out), *flags])}")


def train(
    data: options.Data,
    out: Out,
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
    weights: Weights = None,
    size: SizeOption = None,
    epochs: Epochs = None,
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
    recipe_file: RecipeFile = None,
    ood_sets: OodSets = None,
    seed: Seed = None,
    download: options.Download = False,
    device: options.Device = "auto",
    then_open: Open = False,
) -> None:
    """Train and calibrate a model on images, masks, a table or COCO JSON. Resumes if rerun."""
    from uncertainty_core.tasks.protocol import DataRequest, TrainingRequest
    from uncertainty_core.tasks.registry import task_to_train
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
    if ignore and not target:
        raise InputError("--ignore is for a table's columns. Add --target COLUMN.")
    source = DataRequest(data, ood_sets or (), groups, download=download)
    request = TrainingRequest(source, recipe, weights, target=target, ignore=ignore or ())
    spec = _train_and_save(task_to_train(request), request, out, force, device)
    browsable = [data] if "label" in spec.gives else []  # the app shows no other kind of data
    _open_in_app(out, browsable, None, device, then_open)


def adapt(
    backbone: Annotated[
        str,
        Argument(
            help="A name such as timm/resnet50.a1_in1k or facebook/dinov2-small; "
            "or MODULE:FUNCTION, a function that returns your own network."
        ),
    ],
    data: options.Data,
    out: Out,
    force: options.Force = False,
    weights: Weights = None,
    size: SizeOption = None,
    mean: Mean = None,
    std: Std = None,
    epochs: Epochs = None,
    groups: options.Groups = None,
    rename: options.Rename = None,
    presets: options.Presets = None,
    recipe_file: RecipeFile = None,
    ood_sets: OodSets = None,
    seed: Seed = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
    then_open: Open = False,
) -> None:
    """Put an evidential head on a frozen, ordinary classifier, and calibrate it."""
    from uncertainty_core.tasks.classification.task import Classification
    from uncertainty_core.tasks.protocol import DataRequest, TrainingRequest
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
    source = DataRequest(data, ood_sets or (), groups, download=download)
    request = TrainingRequest(source, recipe, weights, options.import_factory(model_factory))
    _train_and_save(Classification(), request, out, force, device)
    _open_in_app(out, [data], model_factory, device, then_open)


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
    from uncertainty_core.bundles.folder import SPEC, installed, is_network_name
    from uncertainty_core.bundles.saving import copy_bundle
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.tasks.classification.in_distribution import ood_warning
    from uncertainty_core.tasks.classification.recalibrate import recalibrate
    from uncertainty_core.training.recipe import Recipe

    wanted = Recipe.of(presets=presets).presets if presets else ()
    if out is None and bundle in installed():
        raise InputError(f"{bundle} comes with Doubtmap and is not changed. Add --out FOLDER.")
    if out is None and is_network_name(bundle):
        raise InputError(f"{bundle} has no folder to be changed in. Add --out FOLDER.")
    with capture_warnings():  # that it is not calibrated yet
        model = options.load_classifier(bundle, device, model_factory)
    in_place = Path(bundle).parent if Path(bundle).name == SPEC else Path(bundle)
    out = out or in_place.expanduser()
    outputs.check_model_folder(out, force)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.renamed(options.renames(rename) or {})
        if doubt := ood_warning(model, dataset):
            warn(f"{doubt} Afterwards, such images will pass for ordinary ones.")
        model = recalibrate(model, dataset, presets=wanted, layers=layers, progress=progress)
    if doubt and force and (out / SPEC).is_file():  # its own images may be long gone
        copy_bundle(out, kept := unused_path(real(out), ".bak"))
        warn(f"As the images seem foreign, the earlier model is kept in {kept}.")
    save(model, out, force)
