"""How many slices of real volumes the bundled MRI model accepts. Needs Debian's mricron-data.

python benchmarks/real_volumes.py [VOLUME...]
"""

import sys
from pathlib import Path

import uncertainty_core as uc
from uncertainty_core.locations import app_root
from uncertainty_core.review.case import read_case

TEMPLATES = Path("/usr/share/mricron/templates")
VOLUMES = {
    "MNI152 template, stripped": app_root() / "assets" / "samples" / "mni152.nii.gz",
    "Colin 27, stripped (ch2bet)": TEMPLATES / "ch2bet.nii.gz",
    "Colin 27 at 0.5 mm, stripped (ch2better)": TEMPLATES / "ch2better.nii.gz",
    "Colin 27 with its skull (ch2)": TEMPLATES / "ch2.nii.gz",
}

if __name__ == "__main__":
    model = uc.load_model("alzheimer")
    print("| Volume | Accepted | Lowest latent conflict |\n| --- | ---: | ---: |")
    for name, path in ({x: Path(x) for x in sys.argv[1:]} or VOLUMES).items():
        reading = read_case(model, uc.read_volume(path))
        conflict = reading.slices["conflict"][reading.slices["in_range"]].min()
        print(f"| {name} | {reading.accepted} of {reading.in_range} | {conflict:.2f} |")
