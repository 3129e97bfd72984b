"""``doubtmap evaluate ood``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, resumable, say
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.files import real

if TYPE_CHECKING:
    from uncertainty_core.evaluation.report import Report

USUAL = Plan()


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
            help="edl, s-edl, c-edl, clear-paper or clear-default. Repeatable. "
            "[default: all but s-edl]",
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
        Path | None, Option(help="A folder for the JSON, CSV, LaTeX and figure.")
    ] = None,
    seed: int = 0,
    groups: options.Groups = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Tell a model's own data from foreign, attacked and corrupted data. Resumes if run again."""
    from uncertainty_core.bundles.model import Model
    from uncertainty_core.evaluation.images import evaluate
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.regression.evaluate import evaluate_regressor
    from uncertainty_core.regression.regressor import Regressor

    plan = Plan.of(
        rivals=tuple(dict.fromkeys(rivals or USUAL.rivals)),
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
    outputs.check_folder(out)
    model = options.load(model_name, device, model_factory)
    sources = options.expanded([*foreign, *(more or ())])
    with progress_display() as progress, resumable("ood", model.digest, own) as memo:
        if isinstance(model, Model):
            data = read_dataset(own, groups=groups, download=download, progress=progress)
            others = [read_dataset(x, download=download, progress=progress) for x in sources]
            report = evaluate(model, data, others, plan, memo=memo, progress=progress)
        elif isinstance(model, Regressor):
            report = evaluate_regressor(model, own, sources, plan, progress)
        else:
            raise InputError(f"{model.name} finds objects. Use doubtmap evaluate detection.")
        if out:
            _save(report, out, model_name, [own, *sources])
    _print(report)


def _save(report: "Report", out: Path, model: str, sources: list[str]) -> None:
    from uncertainty_core.figures.content.evaluations import evaluation_figure
    from uncertainty_core.figures.drawing.options import FigureOptions
    from uncertainty_core.figures.storage.export import export

    figure, figure_options = evaluation_figure(report), FigureOptions.for_size("two-columns")
    files = {"evaluation.json": report.pack()}
    for table, kind in (("summary", "csv"), ("summary", "tex"), ("intervals", "csv")):
        files[f"{table}.{kind}"] = export(figure, kind, figure_options, table=table)
    files["figure.pdf"] = export(figure, "pdf", figure_options)
    places = [str(real(Path(source).expanduser())) for source in sources]
    outputs.write_outputs(out, files, [outputs.place_of(model), report.plan, places])


def _print(report: "Report") -> None:
    from uncertainty_core.figures.content.evaluations import figures_for

    for name, record in report.sets.items():
        table = figures_for(report, name).to_string(index=False, float_format="{:.4g}".format)
        print(f"{name}: {record.kind}, n = {record.count:,}\n{table}\n")
    for line in filter(None, (*report.notes, report.notice)):
        say(line)
