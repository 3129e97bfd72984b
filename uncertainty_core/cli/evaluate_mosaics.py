"""``doubtmap evaluate mosaics``."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, say


def mosaics(
    data: options.Data,
    model_name: options.ModelName,
    foreign: Annotated[
        list[str] | None,
        Option(
            metavar="DATA", help="A set of none of the model's classes, for one tile. Repeatable."
        ),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            help="local, fullgrad, gradcam, ig, shap or MODULE:FUNCTION. Repeatable. "
            "[default: the first two]",
        ),
    ] = None,
    count: Annotated[int, Option("--mosaics", min=2, help="How many for each test.")] = 40,
    out: options.TableFile = None,
    seed: options.SamplingSeed = 0,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Test whether the maps point at the right one of four photos. Uses the test split, if any."""
    from uncertainty_core.evaluation.mosaics import CHANCE, mosaic_study
    from uncertainty_core.evaluation.samples import distinct_names
    from uncertainty_core.figures.storage.export import write_table
    from uncertainty_core.inputs.datasets.read import read_dataset

    chosen = options.methods_named(methods or ())
    sources = [data, *options.expanded(foreign or ())]
    outputs.check_named_file(out, *sources)
    model = options.load_classifier(model_name, device, model_factory)
    if not chosen:
        chosen = ["local", "fullgrad"] if model.has_local_opinions else ["fullgrad"]
    with progress_display() as progress:
        sets = [read_dataset(x, download=download, progress=progress) for x in sources]
        names = distinct_names([each.name for each in sets])
        own, *strange = (
            replace(each.part("test") or each, name=name)
            for each, name in zip(sets, names, strict=True)
        )
        table = mosaic_study(model, own, strange, chosen, count, seed, progress)
    if out:
        write_table(out, table)
    cells = table["value"].map("{:.2f}".format) + table["SE"].map(" ± {:.2f}".format)
    shown = table.assign(cell=cells).pivot_table("cell", "test", "method", "first", sort=False)
    print(shown.assign(Chance=CHANCE).rename_axis(index=None, columns=None).to_string())
    say(f"Each figure is the mean of {count} mosaics, with its standard error.")
    if model.spec.about.notice:
        say(model.spec.about.notice)
