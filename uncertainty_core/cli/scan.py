"""``doubtmap scan``."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import progress_display, say
from uncertainty_core.errors import InputError
from uncertainty_core.files import replace_file
from uncertainty_core.server.cluster.connect import connect


def scan(
    data: options.Data,
    model_name: options.ModelName,
    out: Annotated[
        Path | None, options.out_option("The CSV file to write. [default: stdout]")
    ] = None,
    split: options.SplitOption = None,
    is_own: options.OwnData = None,
    fit: options.FitOption = "resize",
    preset: options.PresetOption = None,
    download: options.Download = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Score every image of a data set, or every row of a table, as CSV."""
    from uncertainty_core.figures.storage.tables import to_csv
    from uncertainty_core.tasks.protocol import DataRequest, ScoreOptions
    from uncertainty_core.tasks.registry import task_of

    outputs.check_named_file(out, data)
    model = options.load(model_name, "cpu" if cluster else device, model_factory)
    request = DataRequest(data, split=split, download=download)
    asked = ScoreOptions(fit, preset, in_distribution=is_own)
    if not asked.suit(model) or (cluster and "opinion" not in model.spec.gives):
        raise InputError(
            "--ray, --preset, --fit, --own and --foreign are for classifiers. Leave them out."
        )
    if cluster:
        replicas = connect(cluster)
        from uncertainty_core.server.cluster.scan import score_on_cluster

        # A worker has another working directory, so it needs an absolute path.
        there = DataRequest(
            str(request.path.absolute()) if request.path.exists() else data, split=split
        )
        asked = replace(asked, scorer=partial(score_on_cluster, replicas, there.images))
    with progress_display(announce=False) as progress:
        table, lines = task_of(model.spec).scan(model, request, asked, progress)
    if out:
        replace_file(out, to_csv(table))
    else:
        sys.stdout.buffer.write(to_csv(table))
    say(*lines, model.spec.about.notice)
