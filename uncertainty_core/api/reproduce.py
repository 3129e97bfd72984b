"""Make a figure again from its archive: computed anew if that can be done, and else redrawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, get_args

import numpy as np
import torch
from pydantic import Field, TypeAdapter, ValidationError

from uncertainty_core.analysis.explanation import Request
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.bundles.folder import installed
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.content.blocks import FigureContent, Input, ResultFigure
from uncertainty_core.figures.content.map_panels import ORIGINAL_SIDE
from uncertainty_core.figures.content.redaction import redacted
from uncertainty_core.figures.requests import AnyRequest, make_figure
from uncertainty_core.figures.storage.archive import Archive, InputRecord, ModelRecord
from uncertainty_core.inputs.image import Image, shrink
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.registry import load
from uncertainty_core.tasks.zero_shot import ZeroShot, split_name

_REQUESTS: TypeAdapter[Request[Any]] = TypeAdapter(
    Annotated[AnyRequest, Field(discriminator="kind")]
)


@dataclass(frozen=True, eq=False)
class Reproduction:
    blocks: FigureContent
    arrays: Arrays
    outcome: str


def reproduce(
    archive: Archive,
    offered: Sequence[Model],
    images: Sequence[Image],
    device: torch.device,
    progress: Progress,
    include_input: bool | None = None,
) -> Reproduction:
    """Whatever stands in the way of computing the figure anew is said in a warning.

    Args:
        offered: Models to try before the bundled ones.
        images: Candidates for the inputs that the archive withholds.
        include_input: As for an export.
    """
    manifest = archive.manifest
    redrawn = Reproduction(archive.blocks, archive.arrays, "Redrawn from the stored numbers.")
    models = [model for each in manifest.models if (model := _model(each, offered, device))]
    if manifest.request is None or len(models) < len(manifest.models):
        return redrawn
    found = zip(archive.inputs, manifest.inputs, strict=True)
    inputs = [x for own, record in found if (x := own or _input(record, models, images))]
    if len(inputs) < len(manifest.inputs):
        if images:
            raise InputError(
                "--input is not the image that the figure was made from. Give that one."
            )
        warn("The archive withholds its input, so the maps are on black. Give it with --input.")
        return redrawn
    try:
        request = _REQUESTS.validate_python(manifest.request)
    except ValidationError:
        warn("The figure was made by a function of your own, or by a newer Doubtmap's options.")
        return redrawn
    figure: ResultFigure[object] = make_figure(request, models, inputs, progress)
    is_whole = all(archive.inputs) or manifest.format_version < 3
    gap = largest_gap(archive.arrays, redacted(figure, is_whole).arrays)
    figure = redacted(figure, all(archive.inputs) or include_input)
    amount = "in their shapes" if gap == np.inf else f"by at most {gap:.1g}"
    outcome = f"differ from the stored ones {amount}" if gap else "equal the stored ones"
    return Reproduction(figure.blocks, figure.arrays, f"Computed anew: the arrays {outcome}.")


def largest_gap(stored: Arrays, fresh: Arrays) -> float:
    """Relative where values are above 1, as evidence is."""
    if any(name not in fresh or fresh[name].shape != each.shape for name, each in stored.items()):
        return np.inf
    gaps = (np.abs(fresh[name] - each) / np.abs(each).clip(1) for name, each in stored.items())
    return max((float(gap.max()) for gap in gaps), default=0)


def _model(record: ModelRecord, offered: Sequence[Model], device: torch.device) -> Model | None:
    candidates, bundled = list(offered), installed().get(record.name)
    if words := split_name(record.name)[1]:
        candidates += [x.with_classes(words) for x in offered if isinstance(x, ZeroShot)]
    if bundled and record.name not in (model.name for model in offered):
        candidates += [x for x in [load(bundled, device)] if isinstance(x, Model)]
    match = next((model for model in candidates if model.digest == record.digest), None)
    if match is None and candidates:
        warn(
            f"The model {candidates[0].name} differs from the {record.name} that made this figure "
            f"(digest {candidates[0].digest[:12]}, not {record.digest[:12]}). Give that with "
            "--model."
        )
    elif match is None:
        remedy = (
            f"--model {split_name(record.name)[0]}" if "/" in record.name else "it with --model"
        )
        warn(f"The model {record.name} is not installed. Give {remedy}.")
    return match


def _input(record: InputRecord, models: Sequence[Model], images: Sequence[Image]) -> Input | None:
    for image, model, fit in product(images, models, get_args(Fit)):
        if (fitted := model.spec.preprocessing.fit(image, fit)).digest == record.digest:
            return Input(fitted, shrink(image.pixels, ORIGINAL_SIDE))
    return None
