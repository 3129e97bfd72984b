"""``doubtmap evaluate``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, resumable, say
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan, RivalName
from uncertainty_core.files import real

if TYPE_CHECKING:
    import pandas as pd

USUAL = Plan()
REPORT = "evaluation.json"
EXPORTS = ("summary.csv", "summary.tex", "intervals.csv", "figure.pdf")


def ood(
    model_name: options.ModelName,
    own: Annotated[
        str, Option("--id", metavar="DATA", help="Labelled data of the model's own kind.")
    ],
    foreign: Annotated[
        list[str], Option("--ood", metavar="DATA...", help="One or more foreign sets.")
    ],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    rivals: Annotated[
        list[str] | None,
        Option(
            "--rival",
            help=f"{', '.join(get_args(RivalName))}; another model; or MODULE:FUNCTION, your own "
            f"score. Repeatable. [default: {', '.join(USUAL.rivals)}]",
        ),
    ] = None,
    attacks: Annotated[
        list[str] | None,
        Option(
            "--attack",
            metavar="NAME[:EPS]",
            help="l2-pgd, linf-pgd, fgsm, salt-pepper, "
            "autoattack, or evasion, which aims at CLEAR. Repeatable.",
        ),
    ] = None,
    corruptions: Annotated[
        bool, Option("--corruptions", help="Five kinds, at five severities.")
    ] = False,
    ablations: Annotated[
        list[str] | None,
        Option("--ablate", help="views, tau, delta, quantile or layer. Repeatable."),
    ] = None,
    images: Annotated[int, Option(help="The most test images or rows of each set.")] = USUAL.images,
    attacked: Annotated[
        int, Option(help="The most of those to attack or corrupt.")
    ] = USUAL.attacked,
    out: Annotated[
        Path | None, options.out_option("A folder for the JSON, CSV, LaTeX and figure.")
    ] = None,
    force: options.Force = False,
    seed: int = 0,
    groups: options.Groups = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Tell a model's own data from foreign, attacked and corrupted data. Resumes if run again."""
    from uncertainty_core.figures.content.evaluations import evaluation_figure, figures_for
    from uncertainty_core.figures.drawing.options import FigureOptions
    from uncertainty_core.figures.storage.export import export
    from uncertainty_core.tasks.protocol import DataRequest
    from uncertainty_core.tasks.registry import task_of

    given = dict.fromkeys(rivals or USUAL.rivals)
    plan = Plan.of(
        rivals=tuple(x for x in given if not options.is_model_or_function(x)),
        attacks=tuple(
            (name, size or None)
            for name, _, size in (x.partition(":") for x in dict.fromkeys(attacks or ()))
        ),
        corruptions=corruptions,
        ablations=tuple(ablations or ()),
        images=images,
        attacked=attacked,
        seed=seed,
    )
    model = options.load(model_name, device, model_factory)
    further = [options.rival(x, device, model_factory) for x in given if x not in plan.rivals]
    sources = options.expanded([*foreign, *(more or ())])
    read = {real(Path(each).expanduser()) for each in (own, *sources, groups) if each}
    with progress_display() as progress, resumable("ood", model.digest, own) as memo:
        data = DataRequest(own, sources, groups, download=download)
        task = task_of(model.spec)
        (first, *others), evaluate = task.evaluation(model, data, plan, progress, further)
        inputs, known_as = (f"own {first}", *others), outputs.identities(model_name, model.digest)
        saved = out and outputs.ResultFiles(
            out, "", (REPORT, *EXPORTS), inputs, force, read, known_as
        )
        report = evaluate(memo)
        if saved:
            figure, look = evaluation_figure(report), FigureOptions.for_size("two-columns")
            files = {REPORT: report.pack()}
            for name in EXPORTS:
                stem, kind = name.split(".")
                files[name] = export(figure, kind, look, table=stem)
            saved.write(files)
    for name, record in report.sets.items():
        table = figures_for(report, name).to_string(index=False, float_format="{:.4g}".format)
        print(f"{name}: {record.kind}, n = {record.count:,}\n{table}\n")
    say(*report.notes, report.notice)


def _report(table: "pd.DataFrame", out: Path | None, summary: str, *notes: str) -> None:
    """The whole table goes to ``out``, its summary to stdout, and the notes to stderr."""
    from uncertainty_core.figures.storage.tables import write_table

    if out:
        write_table(out, table)
    print(summary)
    say(*notes)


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
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.tasks.classification.deletion_study import (
        MAIN_AREAS,
        READING,
        deletion_study,
        for_print,
    )

    chosen = options.methods_named(methods or ("fullgrad", "ig", "shap"))
    outputs.check_named_file(out, data, groups)
    model = options.load_classifier(model_name, device, model_factory)
    with progress_display() as progress:
        dataset = read_dataset(data, groups=groups, download=download, progress=progress)
        dataset = dataset.part("test") or dataset
        table = deletion_study(model, dataset, chosen, per_class, seed, progress)
    shown = table[["map", "order", "images"]].copy()
    for area in MAIN_AREAS:
        shown[area] = list(map("{:+.3f} ± {:.3f}".format, table[area], table[f"{area} SE"]))
    table = for_print(table) if out and out.suffix.lower() == ".tex" else table
    _report(table, out, shown.to_string(index=False), READING, model.spec.about.notice)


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
    from uncertainty_core.evaluation.sets import distinct_names
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.tasks.classification.mosaics import CHANCE, mosaic_study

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
    cells = table["value"].map("{:.2f}".format) + table["SE"].map(" ± {:.2f}".format)
    shown = table.assign(cell=cells).pivot_table("cell", "test", "method", "first", sort=False)
    shown = shown.assign(Chance=CHANCE).rename_axis(index=None, columns=None)
    note = f"Each figure is the mean of {count} mosaics, with its standard error."
    _report(table, out, shown.to_string(), note, model.spec.about.notice)


def segmentation(
    data: Annotated[
        Path, Argument(help="A manifest of photos and masks, or the folder or archive with one.")
    ],
    model_name: options.ModelName,
    leave_out: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="Train again without this class and its photos, and see whether vacuity finds it. "
            "Repeatable.",
        ),
    ] = None,
    out: options.TableFile = None,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Measure a segmentation model's regions, names and doubt. Resumes if run again."""
    from uncertainty_core.tasks.semantic.evaluate import evaluate_segmentation

    outputs.check_named_file(out, data)
    model, path = options.load_classifier(model_name, device, model_factory), data.expanduser()
    with progress_display() as progress, resumable("segmentation", str(real(path))) as memo:
        table, notes = evaluate_segmentation(model, path, leave_out or (), memo, progress)
    table = table.drop(columns="unit")
    titles = {"value": model.name, "low": "95% from", "high": "to"}
    shown = table.set_index("figure").rename(columns=titles).rename_axis(None)
    summary = shown.to_string(float_format="{:.3f}".format, na_rep="")
    controls = "The controls are one minus the softmax's confidence, and the image's edges alone."
    _report(table, out, summary, *notes, controls, model.spec.about.notice)


def detection(
    annotations: Annotated[Path, Argument(help="A COCO JSON file.")],
    model_name: options.ModelName,
    folds: Annotated[int, Option(min=2, max=20)] = 5,
    severity: Annotated[
        int | None,
        Option(min=1, max=5, help="Also measure under five corruptions of this severity."),
    ] = None,
    out: options.TableFile = None,
    device: options.Device = "auto",
) -> None:
    """Cross-validate a detection model's recipe by image. Run it again to resume."""
    from uncertainty_core.inputs.coco import read_coco
    from uncertainty_core.tasks.detection.detector import Detector
    from uncertainty_core.tasks.detection.evaluate import evaluate_detector

    outputs.check_named_file(out, annotations)
    scenes, model = read_coco(annotations), options.load(model_name, device)
    if not isinstance(model, Detector):
        raise InputError(f"{model.name} is not a detection model. Use doubtmap evaluate ood.")
    with progress_display() as progress, resumable("detection", str(annotations.resolve())) as memo:
        table = evaluate_detector(model, scenes, folds, severity, memo, progress)
    figures = table.apply("{0[value]:.2f} ({0[low]:.2f} to {0[high]:.2f})".format, axis=1)
    rows = ["images", "boxes", "poor", "method"]
    wide = table.assign(text=figures).pivot_table("text", rows, "measure", "first", "", sort=False)
    _report(table, out, wide.to_string(), model.spec.about.notice)
