"""Reviewing five folds of a 512 x 512 x 300 scan with 4 classes, against only loading them.

    python benchmarks/prediction_speed.py

Each runs in a process of its own. Every voxel's probabilities differ, as a softmax's do.
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
from timing import seconds

import uncertainty_core as uc

SHAPE, FOLDS = (300, 512, 512), 5
ORGANS = [((150, 250, 180), 110), ((140, 260, 380), 50), ((160, 230, 170), 20)]


def write(folder: Path) -> None:
    random, (z, y, x) = np.random.default_rng(0), np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    scan = random.integers(-200, 300, SHAPE, np.int16)
    nibabel.Nifti1Image(scan.T, np.diag([0.8, 0.8, 1.5, 1])).to_filename(folder / "scan.nii.gz")
    for fold in range(FOLDS):
        logits = np.zeros((4, *SHAPE), np.float32)
        for index, (centre, radius) in enumerate(ORGANS, start=1):
            a, b, c = centre + random.normal(0, 1.5, 3)
            distance = np.sqrt((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2, dtype=np.float32)
            logits[index] = (2 * (radius - distance)).clip(-12, 5 * index)
            logits[index] += random.random(SHAPE, np.float32)
        np.exp(logits, out=logits)
        logits /= logits.sum(0)
        np.savez(folder / f"fold_{fold}.npz", probabilities=logits)


def load(folder: Path) -> None:
    np.asarray(nibabel.Nifti1Image.from_filename(folder / "scan.nii.gz").dataobj)
    for path in folder.glob("*.npz"):
        with np.load(path) as arrays:
            assert arrays["probabilities"].shape[1:] == SHAPE


def review(folder: Path) -> None:
    case = uc.explain_volume(uc.read_prediction(folder.glob("*.npz")), folder / "scan.nii.gz")
    assert (case.finding, len(case.lesions)) == ("lesion", 3)


STEPS: dict[str, Callable[[Path], None]] = {"write": write, "load": load, "review": review}


def measured(step: str, folder: str) -> list[float]:
    """Seconds, and the peak memory in GB."""
    done = subprocess.run(
        [sys.executable, __file__, step, folder], check=True, stdout=subprocess.PIPE
    )
    return [float(each) for each in done.stdout.split()]


if __name__ == "__main__":
    if sys.argv[1:]:
        assert callable(uc.explain_volume)  # so that the import is not timed
        taken = seconds(lambda: STEPS[sys.argv[1]](Path(sys.argv[2])))
        print(taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            _written, (bare, _), (ours, peak) = (measured(step, scratch) for step in STEPS)
        print(f"Reviewing takes {ours / bare:.2f} x loading ({bare:.0f} s), and {peak:.1f} GB")
