"""The audit's hand-over rule, wrong labels and planted marks; and how it grows with the set.

python benchmarks/audit_promises.py MNIST CIFAR10 IMAGENETTE
"""

import sys
import time
import warnings

import numpy as np
import timm
import torch
from cleanlab.rank import get_label_quality_scores
from digit_networks import digits, fit, trained
from scipy.stats import binomtest

import uncertainty_core as uc
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.auditing.findings import audit_scan
from uncertainty_core.auditing.handover import fit_handover
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.scan import scan_dataset

ERROR, CHANGED = 0.02, 0.02


def arrays(path: str, split: str = "test", step: int = 1) -> tuple[Array, Array]:
    items = [each for each in read_dataset(path).items if each.split == split][::step]
    images = [np.atleast_3d(each.read().pixels) for each in items]
    return np.stack(np.broadcast_arrays(*images)).squeeze(), np.array([x.label for x in items])


def halvings(model: Model, images: Array, labels: Array) -> None:
    table, random = uc.score(model, images), np.random.default_rng(0)
    wrong, rows = (table["label"] != labels).to_numpy(), []
    for _ in range(100):
        own, other = np.array_split(random.permutation(len(table)), 2)
        taken = fit_handover(table.iloc[own], wrong[own], ERROR).accepts(table.iloc[other])
        errors, count = int(wrong[other][taken].sum()), max(1, int(taken.sum()))
        is_beyond = binomtest(errors, count, ERROR, "greater").pvalue < 0.05
        rows.append((taken.mean(), errors / count, errors / count > ERROR, is_beyond))
    share, error, above, beyond = np.mean(rows, 0)
    print(
        f"{model.name}: accepts {share:.0%}, with {error:.2%} wrong. Of 100 halvings, "
        f"{above:.0%} are above {ERROR:.0%}, and {beyond:.0%} beyond sampling error."
    )


def changed_labels(model: Model, images: Array, labels: Array) -> None:
    shares = uc.score(model, images, by_class=True).filter(like="probability_").to_numpy()
    found, count = [], round(CHANGED * len(labels))
    for seed in range(3):
        random = np.random.default_rng(seed)
        given = np.array([model.classes.index(each) for each in labels])
        rows = random.permutation(len(given))[:count]
        given[rows] = (given[rows] + random.integers(1, 10, count)) % 10
        scan = scan_dataset(model, read_dataset((images, np.array(model.classes)[given])))(None)
        doubts = [audit_scan(model, scan, "resize").table["label_doubt"].to_numpy()]
        for method in ("self_confidence", "normalized_margin"):
            doubts.append(-get_label_quality_scores(given, shares, method=method))
        found.append([np.isin(np.argsort(-each)[:count], rows).mean() for each in doubts])
    print(
        "  Changed labels among as many suspects: {:.1%}; by cleanlab's self-confidence {:.1%}, "
        "and its margin {:.1%}".format(*np.mean(found, 0))
    )


def with_mark(images: Array, rows: Array, side: int) -> Array:
    """A chequered square near the top left corner."""
    marked, mark = images.copy(), np.indices((side, side)) * 4 // side
    box = slice(side // 4, side // 4 + side)
    marked[rows, box, box] = (mark.sum(0) % 2).reshape(side, side, *[1] * (images.ndim - 3))
    return marked


def planted(model: Model, images: Array, labels: Array, name: str, side: int) -> None:
    audit = uc.audit(model, (with_mark(images, labels == name, side), labels))
    peak = np.unravel_index(audit.mean_maps[name].argmax(), audit.mean_maps[name].shape)
    is_inside = all(side // 4 <= each < side // 4 + side for each in peak)
    print(f"A mark on {name} is the peak: {is_inside}. Flagged: {audit.shortcuts}")


def growth(model: Model, images: Array, labels: Array) -> None:
    seconds = []
    for count in (100, 1000, 10_000):  # the first warms up
        start = time.perf_counter()
        uc.audit(model, (images[:count], labels[:count]))
        seconds.append(time.perf_counter() - start)
    print(f"Ten times the digits take {seconds[2] / seconds[1]:.1f} times as long.")


def marked_photos(path: str) -> None:
    """A fifth of the photos become a class of their own, which only the mark tells apart."""
    torch.manual_seed(0)
    (images, labels), (tested, truth) = arrays(path, "train", 5), arrays(path, step=3)
    labels[::5] = truth[::5] = "marked"
    classes, indices = np.unique(labels, return_inverse=True)
    x = torch.from_numpy(with_mark(images, labels == "marked", 40)).permute(0, 3, 1, 2)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(classes))
    fit(network, (x - 0.45) / 0.225, torch.from_numpy(indices), epochs=2, batch=16, rate=1e-3)
    model = uc.wrap(
        network, output="logits", size=224, mean=[0.45], std=[0.225], classes=classes.tolist()
    )
    planted(model, tested, truth, "marked", 40)
    print(
        "  Flagged with no mark:",
        uc.audit(uc.load_model("imagenette"), arrays(path, step=3)).shortcuts,
    )


def main(mnist: str, cifar10: str, imagenette: str) -> None:
    for name, path in (("mnist", mnist), ("cifar10", cifar10)):
        model, (images, labels) = uc.load_model(name), arrays(path)
        halvings(model, images, labels)
        changed_labels(model, images, labels)
        print("  Flagged with no mark:", uc.audit(model, (images, labels)).shortcuts)
    images, labels = arrays(mnist)
    growth(uc.load_model("mnist"), images, labels)

    pixels, truth = (each[:10_000] for each in digits(mnist, "train"))
    marked = torch.from_numpy(with_mark(pixels[:, 0].numpy(), truth.numpy() == 3, 4))[:, None]
    model = uc.wrap(trained(marked, truth, 0), output="logits", size=28, classes=list("0123456789"))
    planted(model, images[:1000], labels[:1000], "3", 4)

    marked_photos(imagenette)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
