"""``doubtmap audit``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, say
from uncertainty_core.files import real

FILES = ("audit.pdf", "audit.csv")


def audit(
    data: options.Data,
    model_name: options.ModelName,
    out: Annotated[Path, options.out_option("A folder for the report and the table.")],
    error: Annotated[
        float, Option(help="The share of wrong answers to allow without a person.")
    ] = 0.02,
    split: options.SplitOption = None,
    is_own: options.OwnData = None,
    force: options.Force = False,
    groups: options.Groups = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Find when a person should take over, wrong labels, unfamiliar images and shortcuts."""
    from uncertainty_core.api.auditing import audit_dataset
    from uncertainty_core.auditing.findings import require_classifier
    from uncertainty_core.auditing.handover import checked_error
    from uncertainty_core.figures.drawing.options import FigureOptions
    from uncertainty_core.figures.storage.export import export
    from uncertainty_core.tasks.protocol import DataRequest

    checked_error(error)
    model = require_classifier(options.load(model_name, device, model_factory))
    with progress_display() as progress:
        dataset = DataRequest(data, (), groups, split, download).images(progress)
        read = {real(Path(each).expanduser()) for each in (data, groups) if each}
        known_as = outputs.identities(model_name, model.digest)
        saved = outputs.ResultFiles(
            out, "", FILES, [dataset.sampled_digest()], force, read, known_as
        )
        found = audit_dataset(model, dataset, error, is_own, progress)
        figure = found._result_figure()
        saved.write({x: export(figure, Path(x).suffix[1:], FigureOptions(dpi=200)) for x in FILES})
    print(found)
    say(f"Saved {' and '.join(str(saved.path(x)) for x in FILES)}.", model.spec.about.notice)
