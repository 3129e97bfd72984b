"""Calibrate a network without training it: a bundle at a new site, or a user's own network."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from uncertainty_core.analysis.measure import count_of, true_classes
from uncertainty_core.bundles import migration
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.errors import InputError, some, warn
from uncertainty_core.evidence import readout
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, silent
from uncertainty_core.tasks.classification.measures import assess
from uncertainty_core.training.calibrate import calibrate, calibrate_local, network_inputs
from uncertainty_core.training.calibrate_positions import calibrate_positions
from uncertainty_core.training.input_format import image_statistics
from uncertainty_core.training.pictures import background_of
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import hold_out, labelled, usable

POSITIONS_PER_IMAGE = 64
MAX_IMAGES = 10_000
TRIAL_IMAGES = 2000
READOUT_IMAGES = 500


def _check_labels(spec: Spec, data: Dataset) -> None:
    """Refuse a set with labels that mean none of the model's classes."""
    unknown = [label for label in data.classes if spec.class_index(label) is None]
    if unknown:
        raise InputError(
            f"The labels {some(unknown, 4)} of {data.name} do not match the model's classes "
            f"({some(spec.classes)}). Rename the folders, use --rename OLD=NEW, or give the "
            "images in one folder, without labels."
        )


@torch.no_grad()
def fit_softmax_readout(
    model: Model,
    ordinary: Dataset,
    *,
    use_labels: bool,
    are_samples: bool = False,
    progress: Progress = silent,
) -> Model:
    """``model`` with its scales of evidence set by ``ordinary`` images."""
    wholes: list[torch.Tensor] = []
    positions, generator = [], torch.Generator().manual_seed(0)
    for x in network_inputs(model, ordinary):
        progress("Reading logits", sum(map(len, wholes)) / len(ordinary))
        if model.pooling:
            whole, grid, _ = model.positions(model.module, x)
            rows = grid.flatten(0, 2).cpu()
        else:
            whole = rows = model.module(x).cpu()
        wholes.append(whole.cpu())
        picks = torch.randperm(len(rows), generator=generator)[: POSITIONS_PER_IMAGE * len(x)]
        positions.append(rows[picks])
    logits = torch.cat(wholes)
    model.evidence(logits)  # refuses NaN
    labels = torch.from_numpy(true_classes(model.spec, ordinary)) if use_labels else None
    sharpness = readout.TOKEN_SHARPNESS if model.pooling and model.pooling.own_values else 1.0
    # Only a feature map has background: a token knows of the whole image.
    is_map = model.pooling and model.pooling.layout.startswith("channels")
    share = readout.SAMPLES_BACKGROUND_SHARE if are_samples and is_map else readout.BACKGROUND_SHARE
    softmax = readout.Softmax.fit(logits, labels, torch.cat(positions), sharpness, share)
    return model.with_spec(softmax=softmax)


def recalibrate(
    model: Model,
    data: Dataset,
    *,
    presets: Sequence[Preset] = (),
    layers: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """``model`` with every preset fitted anew, those in ``presets`` first. The weights stay.

    A set with split folders is calibrated on its validation part, or failing that on its
    training part, and measured on its test part.
    """
    data = _checked(model, data, progress)
    held_out = data.part("val") or data.part(None) or data.part("train") or data
    test = data.part("test") if held_out is not data else data.of(())
    if {item.subject for item in test.items} & {item.subject for item in held_out.items} - {None}:
        held_out, test = data, data.of(())  # the set's own split leaks subjects
    if any(item.split == "train" for item in held_out.items):
        warn(
            f"Calibrating on the training split of {data.name}. If the network was trained on "
            "these images, it will flag too many new ones: give images that it has not seen."
        )
    if len(held_out) > MAX_IMAGES:
        held_out = hold_out(held_out, MAX_IMAGES / len(held_out), seed=0)[1]

    recipe = Recipe.of(presets=_presets(model, presets, data), layers=layers)
    if not model.calibrations:  # until now, a few samples stood in for ordinary images
        model = _with_levels_of(held_out, model)
        model = replace(model, background=background_of(held_out, model.spec.preprocessing))
        if model.spec.softmax and model.spec.gives & {"label", "words"} == {"label"}:
            ordinary = held_out.spread(READOUT_IMAGES)
            model = fit_softmax_readout(
                model, ordinary, use_labels=bool(data.classes), progress=progress
            )
    if "regions" in model.spec.gives:
        model = calibrate_positions(model, held_out, recipe.seed, progress)
    model = calibrate(model, held_out, None, recipe, progress)
    model = calibrate_local(model, held_out, None, recipe.seed, progress)
    source = f"{count_of(held_out, 'calibration')} from {data.name}."
    notes = tuple(x for x in model.spec.provenance.warnings if x not in migration.NOTES)
    changes = {"recalibration": source, "warnings": notes}
    provenance = model.spec.provenance.model_copy(update=changes)
    measures = tuple(each for each in model.spec.measures if not each.of_clear)
    model = model.with_spec(provenance=provenance, measures=measures)
    if "label" not in model.spec.gives or not data.classes:
        return model
    return assess(model, test or held_out, "test" if test else "calibration", (), progress)


def trial_calibration(
    model: Model, data: Dataset, settings: Settings, progress: Progress = silent
) -> Model:
    """``model`` with only a quick calibration under ``settings``, to look at and not to keep."""
    _check_labels(model.spec, data)
    data = labelled(data.part("val") or data.part("test") or data)
    if len(data) > TRIAL_IMAGES:
        data = hold_out(data, TRIAL_IMAGES / len(data), seed=0)[1]
    data = usable(data, progress, model.spec.preprocessing.atlas)
    return calibrate(model, data, None, Recipe(), progress, [settings])


def _with_levels_of(data: Dataset, model: Model) -> Model:
    """A model's first data set gives it the one scale for pictures of more than 8 bits."""
    preprocessing = model.spec.preprocessing
    levels = preprocessing.levels or image_statistics(data).levels
    return model.with_spec(preprocessing=preprocessing.model_copy(update={"levels": levels}))


def _checked(model: Model, data: Dataset, progress: Progress) -> Dataset:
    """The images that can be used, as a review would see them: all labelled, or none."""
    as_heads = model.spec.about.reads == "heads"
    data = data.of(replace(item, read=item.reader(as_heads)) for item in data.items)
    if "label" not in model.spec.gives:  # CLEAR then groups images by their look
        return usable(data, progress)
    if len(data.classes) == 1:
        warn(f'Every label in {data.name} is "{data.classes[0]}", so the labels are not used.')
        data = data.of(replace(item, label=None) for item in data.items)
    _check_labels(model.spec, data)
    readable = usable(data, progress, model.spec.preprocessing.atlas)
    return labelled(readable) if data.classes else readable


def _presets(model: Model, presets: Sequence[Preset], data: Dataset) -> list[Preset]:
    names = dict.fromkeys([*presets, *(model.spec.presets or ["default"])])
    if "paper" in names and not data.classes:
        why = f'The preset "paper" needs labels, and {data.name} has none.'
        if "paper" in presets:
            raise InputError(f"{why} {data.label_advice}")
        warn(f'{why} The model is calibrated for "default" alone.')
        return ["default"]
    return list(names)
