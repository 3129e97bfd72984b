"""Whether a new model may take the place of the bundle that ``--out`` names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles.regressor_spec import RegressorSpec
from uncertainty_core.bundles.saving import check_destination
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.errors import InputError
from uncertainty_core.files import same_file, writing_to


def check_for_classifier(out: Path, labels: Sequence[str], rename: Mapping[str, str]) -> None:
    """Training replaces a model of the same classes, give or take a few."""
    old = _described(out)
    if old is None or len(labels) < 2:  # training has a better message for that
        return
    namings = labels, [rename.get(label, label) for label in labels]
    if not (isinstance(old, Spec) and any(_same_classes(old, each) for each in namings)):
        raise _another(out, old)


def check_for_lesion_model(out: Path) -> None:
    old = _described(out)
    if old and not (isinstance(old, Spec) and old.architecture.finds_lesions):
        raise _another(out, old)


def check_for_regressor(out: Path, target: str | None) -> None:
    """Of ``target``; or with none, of a detector's errors."""
    old = _described(out)
    if old and not (
        isinstance(old, RegressorSpec) and target == (None if old.boxes else old.target)
    ):
        raise _another(out, old)


def check_for_calibration(out: Path, source: Path, spec: Spec) -> None:
    """Calibrating replaces a model of the same weights, or its copy from before a retraining."""
    old = _described(out)
    if old is None:
        return
    if not isinstance(old, Spec) or old.classes != spec.classes:
        raise _another(out, old)
    with writing_to(out):
        there, here = (bundle.whole(folder) / bundle.WEIGHTS for folder in (out, source))
        loses_weights = there.exists() and there.read_bytes() != here.read_bytes()
    is_copy = old.provenance.recalibration and old.provenance.recipe == spec.provenance.recipe
    if loses_weights and not is_copy:
        raise _another(out, old)


def check_for_named(out: Path, spec: Spec) -> None:
    """Calibrating a pretrained network replaces an earlier calibration of it."""
    old = _described(out)
    if old and not (isinstance(old, Spec) and old.architecture == spec.architecture):
        raise _another(out, old)


def check_spares(out: Path, *inputs: Path | None) -> None:
    for path in filter(None, inputs):
        if any(same_file(path, out / name) for name in bundle.PARTS):
            raise InputError(f"{path} is an input, and would be replaced. Choose another --out.")


def _described(out: Path) -> Spec | RegressorSpec | None:
    """``None`` for a new folder, or a damaged bundle."""
    check_destination(out)
    try:
        return bundle.read_description(out)
    except InputError as error:
        if error.__cause__ is None:  # not damaged, but from a newer Doubtmap
            raise
        return None


def _same_classes(old: Spec, labels: Sequence[str]) -> bool:
    shared = len({old.class_index(label) for label in labels} - {None})
    most = max(len(old.classes), len({old.class_name(label) for label in labels}))
    if all(map(str.isdecimal, old.classes)):  # any two sets of numbered classes overlap
        return shared == most
    return shared > most / 2


def _another(out: Path, old: Spec | RegressorSpec) -> InputError:
    facts = old.facts()
    what = facts.get("Classes") or facts["Predicts"]
    return InputError(
        f"{out} holds another model (of {what}). Choose another --out, or move that one away."
    )
