"""The peak memory of `doubtmap review` on 64 million voxels, above that on a small scan.

python benchmarks/review_memory.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from scipy.ndimage import zoom

from uncertainty_core.locations import app_root

SMALL = app_root() / "assets" / "samples" / "colin27-painted.nii.gz"
SHAPE = np.array([512, 512, 244])


def enlarge(path: Path) -> None:
    sample = nibabel.Nifti1Image.load(SMALL)
    factors = SHAPE / sample.shape
    voxels = zoom(np.asarray(sample.dataobj), factors, order=1).astype(np.int16) * 8
    nibabel.Nifti1Image(voxels, sample.affine / np.append(factors, 1)).to_filename(path)


def peak_bytes(scan: Path, out: Path) -> int:
    command = [sys.executable, "-m", "uncertainty_core", "review", str(scan), "--model", "glioma"]
    process = subprocess.Popen([*command, "--out", str(out)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = peak_bytes(SMALL, folder / "small")
        enlarge(folder / "large.nii.gz")
        more = peak_bytes(folder / "large.nii.gz", folder / "large") - small
    print(f"{more / 1e6:.0f} MB more: {more / (4 * SHAPE.prod()):.2f} times the voxels as float32")
