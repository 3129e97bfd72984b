"""``scenes`` on photos from elsewhere: which animals it names, where uploads go, and its speed.

    python benchmarks/scene_model.py IMAGENET_TEST MNIST

The folder has a subfolder for each WordNet id.
"""

import itertools
import sys
from pathlib import Path

import digits_on_paper
import numpy as np
import torch
from timing import machine, medians
from timm.data import ImageNetInfo

import uncertainty_core as uc
from uncertainty_core.bundles.model import Model
from uncertainty_core.server.suggest import suited_model

ANIMALS = {  # ImageNet's indices
    "Reptiles, insects and shellfish": [*range(33, 69), *range(112, 127), *range(300, 327)],
    "Dogs, cats and birds": [
        *range(7, 25),
        *range(80, 101),
        *range(127, 147),
        *range(151, 269),
        *range(281, 286),
    ],
}


def animals(model: Model, folder: Path) -> None:
    ids, things = ImageNetInfo().label_names(), {model.classes[k] for k in model.things}
    for group, indices in ANIMALS.items():
        photos = [path for index in indices for path in sorted(folder.glob(f"{ids[index]}/*"))]
        results = [uc.explain(model, photo) for photo in photos]
        named = np.mean([bool(things & set(each.regions["label"])) for each in results])
        unknown = np.mean([each.ingredients.naming.main_is_unknown for each in results])
        print(
            f"{group}, {len(photos)} photos: {named:.1%} are given a thing's name, and in "
            f"{unknown:.1%} the main thing is unknown"
        )


def uploads(photos: list[Path], mnist: Path) -> None:
    strays = sum(suited_model(uc.read_image(photo)) == "mnist" for photo in photos)
    digits, random = np.load(mnist)["x_test"], np.random.default_rng(2)
    pages = [
        digits_on_paper.page(
            random, paper, ink, random.choice(digits), int(random.integers(60, 600))
        )
        for paper, ink, _ in itertools.product(
            digits_on_paper.PAPERS, digits_on_paper.INKS, range(6)
        )
    ]
    found = sum(suited_model(uc.read_image(page)) == "mnist" for page in pages)
    print(f"mnist gets {strays} of {len(photos)} photos, and {found} of {len(pages)} pages")


def speed(model: Model, photos: list[Path]) -> None:
    backbone, inputs = (
        model.module.get_submodule("backbone.body"),
        {x: model.preprocess(x) for x in photos},
    )
    bare = torch.no_grad()(lambda photo: backbone(inputs[photo]))
    ours, least = medians([lambda photo: uc.explain(model, photo), bare], photos)
    print(f"{machine()}: {1000 * ours:.0f} ms, {ours / least:.2f} x the backbone's bare pass")


if __name__ == "__main__":
    imagenet, mnist = map(Path, sys.argv[1:])
    scenes, every = uc.load_model("scenes"), sorted(imagenet.glob("*/*"))
    speed(scenes, every[::30])
    animals(scenes, imagenet)
    uploads(every, mnist)
