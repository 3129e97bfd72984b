"""``doubtmap evaluate deletion``."""

from typing import Annotated

from typer import Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, say


def deletion(
    data: options.Data,
    model_name: options.ModelName,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            help="fullgrad, ig, shap, gradcam, local or MODULE:FUNCTION. Repeatable. "
            "[default: the first three]",
        ),
    ] = None,
    per_class: Annotated[int, Option(min=1, help="The most images to take of each class.")] = 200,
    out: options.TableFile = None,
    seed: options.SamplingSeed = 0,
    groups: options.Groups = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Remove pixels in each map's order, against two controls. Uses the test split, if any."""
    from uncertainty_core.analysis.deletion_study import deletion_study
    from uncertainty_core.figures.storage.export import write_table
    from uncertainty_core.inputs.datasets.read import read_dataset

    chosen = options.methods_named(methods or ("fullgrad", "ig", "shap"))
    outputs.check_named_file(out, data, groups)
    model = options.load_classifier(model_name, device, model_factory)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.part("test") or dataset
        table = deletion_study(model, dataset, chosen, per_class, seed, progress)
    if out:
        write_table(out, table)
    shown = table[["map", "order", "images"]].copy()
    for area in ("AOPC MoRF", "AOPC LeRF", "ΔAOPC", "ΔAUPC"):
        shown[area] = table[area].map("{:+.3f}".format) + table[f"{area} SE"].map(
            " ± {:.3f}".format
        )
    print(shown.to_string(index=False))
    say("A good map has a ΔAOPC beyond both controls': positive, but negative for vacuity.")
    if model.spec.about.notice:
        say(model.spec.about.notice)
