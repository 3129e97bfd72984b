"""How well imagenet's belief finds its mistakes, and what local opinions cost.

python benchmarks/photo_model.py KEPT_APART

KEPT_APART is the folder of test photos that recipes/imagenet.py writes.
"""

import sys

import torch
from sklearn.metrics import roc_auc_score
from timing import machine, medians

import uncertainty_core as uc
from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.inputs.datasets.read import read_dataset

TIMED = 21


def main(path: str) -> None:
    model, data = uc.load_model("imagenet"), read_dataset(path)
    images = [item.read() for item in data.items]

    @torch.no_grad()
    def bare_pass(image: object) -> torch.Tensor:
        return model.module(model.preprocess(image))

    logits = torch.cat([bare_pass(image) for image in images])
    wrong = logits.argmax(1).numpy() != true_classes(model.spec, data)
    beliefs = belief(model.evidence(logits)).topk(2).values
    print(f"{len(wrong)} photos, {wrong.sum()} mistakes: top-1 accuracy {1 - wrong.mean():.1%}")
    print(f"Mistakes with two beliefs above 0.1: {(beliefs[wrong, 1] > 0.1).double().mean():.1%}")
    for name, sureness in (("belief", beliefs[:, 0]), ("softmax", logits.softmax(1).amax(1))):
        print(f"1 − {name} finds the mistakes with AUROC {roc_auc_score(wrong, -sureness):.3f}")

    contenders = [bare_pass, lambda image: uc.explain(model, image, "local")]
    bare, local = medians(contenders, images[:TIMED])
    print(f"Local opinions take {local / bare:.2f} x a bare forward pass ({machine()})")


if __name__ == "__main__":
    main(sys.argv[1])
