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
    from uncertainty_core.inputs.datasets.dataset import Dataset

USUAL = Plan()
FILES = REPORT, *TABLES, FIGURE = (
    "evaluation.json",
    "summary.csv",
    "summary.tex",
    "intervals.csv",
    "figure.pdf",
)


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
    model = options.load(model_name, device, model_factory)
    sources = options.expanded([*foreign, *(more or ())])
    paths = [Path(each).expanduser() for each in (own, *sources)]

    def result_files(own: str, *foreign: str) -> outputs.ResultFiles | None:
        inputs, known_as = (f"own {own}", *foreign), outputs.identities(model_name, model.digest)
        read = {real(each) for each in (*paths, groups) if each}
        return outputs.ResultFiles(out, "", FILES, inputs, force, read, known_as) if out else None

    with progress_display() as progress, resumable("ood", model.digest, own) as memo:
        if isinstance(model, Model):
            data = read_dataset(own, groups=groups, download=download, progress=progress)
            others = [read_dataset(x, download=download, progress=progress) for x in sources]
            saved = result_files(*map(_fingerprint, (data, *others)))
            report = evaluate(model, data, others, plan, memo=memo, progress=progress)
        elif isinstance(model, Regressor):
            saved = result_files(*map(outputs.file_digest, paths))
            report = evaluate_regressor(model, own, sources, plan, progress)
        else:
            raise InputError(f"{model.name} finds objects. Use doubtmap evaluate detection.")
        if saved:
            saved.write(_files(report))
    _print(report)


def _fingerprint(data: "Dataset") -> str:
    """Tells sets apart without reading them whole."""
    sample = data.spread(16).images(skip=lambda _: None)
    return " ".join([str(len(data)), *(image.digest for _, image in sample)])


def _files(report: "Report") -> dict[str, bytes]:
    from uncertainty_core.figures.content.evaluations import evaluation_figure
    from uncertainty_core.figures.drawing.options import FigureOptions
    from uncertainty_core.figures.storage.export import export

    figure, figure_options = evaluation_figure(report), FigureOptions.for_size("two-columns")
    files = {REPORT: report.pack(), FIGURE: export(figure, "pdf", figure_options)}
    for name in TABLES:
        table, kind = name.split(".")
        files[name] = export(figure, kind, figure_options, table=table)
    return files


def _print(report: "Report") -> None:
    from uncertainty_core.figures.content.evaluations import figures_for

    for name, record in report.sets.items():
        table = figures_for(report, name).to_string(index=False, float_format="{:.4g}".format)
        print(f"{name}: {record.kind}, n = {record.count:,}\n{table}\n")
    for line in filter(None, (*report.notes, report.notice)):
        say(line)
