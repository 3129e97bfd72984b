"""Calibrate a network without training it: a bundle at a new site, or a user's own network."""

from collections.abc import Sequence
from dataclasses import replace

from uncertainty_core.analysis.measure import count_of
from uncertainty_core.bundles import migration
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.errors import InputError, warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.assess import assess
from uncertainty_core.training.background import background_of
from uncertainty_core.training.calibrate import calibrate, check_labels
from uncertainty_core.training.calibrate_local import calibrate_local
from uncertainty_core.training.softmax import with_reading
from uncertainty_core.training.split import hold_out, labelled
from uncertainty_core.training.survey import look_at, usable

MAX_IMAGES = 10_000
TRIAL_IMAGES = 2000
READING_IMAGES = 500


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

    wanted = _wanted(model, presets, data)
    if not model.calibrations:  # until now, a few samples stood in for ordinary images
        model = _with_levels_of(held_out, model)
        model = replace(model, background=background_of(held_out, model.spec.preprocessing))
        if model.spec.softmax:
            ordinary = held_out.spread(READING_IMAGES)
            model = with_reading(model, ordinary, use_labels=bool(data.classes), progress=progress)
    model = calibrate(model, held_out, settings=wanted, layers=layers, seed=0, progress=progress)
    model = calibrate_local(model, held_out, held_out.of(()), 0, progress)
    source = f"{count_of(held_out, 'calibration')} from {data.name}."
    notes = tuple(x for x in model.spec.provenance.warnings if x not in migration.NOTES)
    changes = {"recalibration": source, "warnings": notes}
    provenance = model.spec.provenance.model_copy(update=changes)
    measures = tuple(each for each in model.spec.measures if not each.of_clear)
    model = model.with_spec(provenance=provenance, measures=measures)
    if model.finds_lesions or not data.classes:
        return model
    return assess(model, test or held_out, "test" if test else "calibration", (), progress)


def trial_calibration(
    model: Model, data: Dataset, settings: Settings, progress: Progress = silent
) -> Model:
    """``model`` with only a quick calibration under ``settings``, to look at and not to keep."""
    check_labels(model.spec, data)
    data = labelled(data.part("val") or data.part("test") or data)
    if len(data) > TRIAL_IMAGES:
        data = hold_out(data, TRIAL_IMAGES / len(data), seed=0)[1]
    data = usable(data, progress, model.spec.preprocessing.atlas)
    return calibrate(model, data, settings=[settings], layers=None, seed=0, progress=progress)


def _with_levels_of(data: Dataset, model: Model) -> Model:
    """A model's first data set gives it the one scale for pictures of more than 8 bits."""
    preprocessing = model.spec.preprocessing
    levels = preprocessing.levels or look_at(data).levels
    return model.with_spec(preprocessing=preprocessing.model_copy(update={"levels": levels}))


def _checked(model: Model, data: Dataset, progress: Progress) -> Dataset:
    """The images that can be used: all labelled, or none."""
    if model.finds_lesions:  # its CLEAR groups slices by their look, and needs no labels
        return usable(data, progress)
    if len(data.classes) == 1:
        warn(f'Every label in {data.name} is "{data.classes[0]}", so the labels are not used.')
        data = data.of(replace(item, label=None) for item in data.items)
    check_labels(model.spec, data)
    readable = usable(data, progress, model.spec.preprocessing.atlas)
    return labelled(readable) if data.classes else readable


def _wanted(model: Model, presets: Sequence[Preset], data: Dataset) -> list[Settings]:
    names = dict.fromkeys([*presets, *(model.spec.presets or ["default"])])
    if "paper" in names and not data.classes:
        why = f'The preset "paper" needs labels, and {data.name} has none.'
        if "paper" in presets:
            raise InputError(f"{why} {data.label_advice}")
        warn(f'{why} The model is calibrated for "default" alone.')
        names = {"default": None}
    return [Settings(preset=name) for name in names]
