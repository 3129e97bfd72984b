"""`doubtmap explain --out` from a cold start, over a bare script with the same timm network.

python benchmarks/cold_start.py
"""

import subprocess
import sys
import tempfile
import time
from statistics import median

from uncertainty_core.locations import app_root

PHOTO, ROUNDS = str(app_root() / "assets" / "samples" / "coffee.png"), 5
BARE = """
import sys, timm, torch, PIL.Image, matplotlib.pyplot as plt
network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
fit = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
photo = PIL.Image.open(sys.argv[1]).convert("RGB")
with torch.no_grad():
    plt.title(str(network(fit(photo)[None]).argmax()))
plt.imshow(photo)
plt.savefig(sys.argv[2] + "/bare.png")
"""


def seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments, folder], check=True, capture_output=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    ours = "-m", "uncertainty_core", "explain", PHOTO, "--model", "imagenet", "--out"
    pairs = [(seconds(*ours), seconds("-c", BARE, PHOTO)) for _ in range(ROUNDS + 1)][1:]
    own, ratio = median(x for x, _ in pairs), median(x / y for x, y in pairs)
    print(f"A cold start takes {own:.1f} s: {ratio:.2f} times the bare script.")
