"""Peak memory of ``doubtmap scan`` on 1,000 and on 10,000 photos, each in a process of its own.

python benchmarks/scan_memory.py [MODEL]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

SIDE = 224  # held at once, 10,000 of these would take 6 GB


def add_photos(folder: Path, start: int, stop: int) -> None:
    for index in range(start, stop):
        coarse = np.random.default_rng(index).integers(0, 256, (8, 8, 3), np.uint8)
        PIL.Image.fromarray(coarse).resize((SIDE, SIDE)).save(folder / f"{index}.jpg")


def scan(folder: Path, model: str) -> tuple[int, float]:
    """Peak resident memory, in the system's unit, and seconds."""
    command = [sys.executable, "-m", "uncertainty_core", "scan", str(folder), "--model", model]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The scan failed.")
    return usage.ru_maxrss, time.perf_counter() - start


if __name__ == "__main__":
    name = sys.argv[1] if sys.argv[1:] else "cifar10"
    with tempfile.TemporaryDirectory() as scratch:
        add_photos(Path(scratch), 0, 1_000)
        few = scan(Path(scratch), name)
        add_photos(Path(scratch), 1_000, 10_000)
        many = scan(Path(scratch), name)
    print(
        f"{name}: ten times the images take {many[0] / few[0]:.2f} x the memory "
        f"and {many[1] / few[1]:.1f} x the time"
    )
