"""Time and memory at ten times the usual size: of classes, of table rows, and of a scan's slices.

    python benchmarks/growth.py

Each job runs in a process of its own. Its memory is the peak above that after the imports.
"""

import json
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from timing import seconds

Job = Callable[[], object]


def classes(count: int, folder: Path) -> Job:
    """Six images a class, so the set grows tenfold too."""
    from uncertainty_core.devices import choose_device
    from uncertainty_core.inputs.datasets.read import read_dataset
    from uncertainty_core.tasks.classification.train import train
    from uncertainty_core.training.checkpoints import TrainingRun
    from uncertainty_core.training.recipe import Recipe

    random, labels = np.random.default_rng(0), np.arange(6 * count) % count
    images = random.random((count, 16, 16))[labels] * 200 + random.random((6 * count, 16, 16)) * 50
    data = read_dataset((images.astype(np.uint8), labels))
    return lambda: train(data, Recipe.of(epochs=3), TrainingRun(choose_device("cpu"))).save(
        folder / "model"
    )


def rows(count: int, _folder: Path) -> Job:
    import uncertainty_core as uc

    model = uc.load_model("wine", "cpu")
    names = [column.name for column in model.spec.columns]
    table = pd.DataFrame(np.random.default_rng(0).random((count, len(names))), columns=names)
    return partial(uc.score, model, table)


def slices(count: int, _folder: Path) -> Job:
    import uncertainty_core as uc
    from uncertainty_core.locations import app_root

    head = nibabel.Nifti1Image.load(app_root() / "assets" / "samples" / "colin27.nii.gz")
    voxels = np.asarray(head.dataobj)[..., np.linspace(0, head.shape[2] - 1, count).astype(int)]
    file = nibabel.Nifti1Image(voxels, np.diag([1, 1, 180 / count, 1])).to_bytes()
    model = uc.load_model("glioma", "cpu")
    uc.explain(model, uc.read_volume(file).slices[0], "local")
    return partial(uc.explain_volume, model, file)


JOBS = {"classes": (classes, 100), "rows": (rows, 10_000), "slices": (slices, 60)}


def peak() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(name: str, count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        make, usual = JOBS[name]
        make(usual // 10, Path(folder))()  # the imports, and whatever else is done once
        job, before = make(count, Path(folder)), peak()
        return seconds(job), peak() - before


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        for job_name, (_, size) in JOBS.items():
            command = [sys.executable, __file__, job_name]
            small, large = (
                json.loads(subprocess.check_output([*command, str(n)])) for n in (size, 10 * size)
            )
            print(
                f"{size:,} to {10 * size:,} {job_name}: {large[0] / small[0]:.1f} x the time "
                f"({large[0]:.1f} s); memory from {small[1]:.0f} to {large[1]:.0f} MB"
            )
