"""Divide outlined scans by subject."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_core.errors import InputError, counted, warn
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import SUBJECT_TEST_SHARE

LEAST_FOR_CALIBRATION = 2
LEAST_FOR_A_TEST = 8


@dataclass(frozen=True)
class ScanParts:
    """No subject is in two parts. ``test`` may be empty."""

    train: list[OutlinedScan]
    calibration: list[OutlinedScan]
    test: list[OutlinedScan]

    def describe(self) -> str:
        roles = {"training": self.train, "calibration": self.calibration, "test": self.test}
        counts = "; ".join(count_scans(part, role) for role, part in roles.items() if part)
        return f"{counts}; no subject is in two parts."


def count_scans(scans: Sequence[OutlinedScan], role: str) -> str:
    slices = sum(len(scan.volume) for scan in scans)
    return f"{slices:,} {role} slices of {counted(len(_subjects(scans)), 'subject')}"


def divide_scans(scans: Sequence[OutlinedScan], name: str, recipe: Recipe) -> ScanParts:
    """Keep the manifest's own splits. Without any, hold out a test part as well."""
    given = {(scan.subject, scan.split or "train") for scan in scans}
    role = dict(given)
    if len(role) < len(given):
        warn(f"{name} has subjects in more than one split, so it was split anew by subject.")
    if len(role) < len(given) or "train" not in role.values():
        role = dict.fromkeys(role, "train")

    def having(wanted: str) -> list[str]:
        return sorted(subject for subject, own in role.items() if own == wanted)

    test_share, random = recipe.test_share, np.random.default_rng(recipe.seed)
    if test_share is None:
        is_open = len(having("train")) == len(role) >= LEAST_FOR_A_TEST
        test_share = SUBJECT_TEST_SHARE if is_open else 0
    marked = _subjects([scan for scan in scans if scan.masks])
    for part, share, least in (
        ("test", test_share, 0),
        ("val", recipe.calibration_share, LEAST_FOR_CALIBRATION),
    ):
        free, held = having("train"), len(having(part))
        wanted = least - held if held else max(least, round(share * len(free)))
        order = [free[row] for row in random.permutation(len(free))]
        last = next((subject for subject in reversed(order) if subject in marked), None)
        role |= dict.fromkeys([each for each in order if each != last][: max(0, wanted)], part)
    if len(having("val")) < LEAST_FOR_CALIBRATION:
        raise InputError(
            f"{name} has {counted(len(role), 'subject')}, and a lesion model needs at least three "
            "apart from the test: one to train on, and two to calibrate on. Add more."
        )
    if not marked & set(having("train")):
        raise InputError(f"No training subject of {name} has a lesion. Change the split column.")
    return ScanParts(
        *([x for x in scans if role[x.subject] == part] for part in ("train", "val", "test"))
    )


def _subjects(scans: Sequence[OutlinedScan]) -> set[str]:
    return {scan.subject for scan in scans}
