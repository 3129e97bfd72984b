import cv2
import numpy as np
import pytest
import torch

from uncertainty_core.training.batches import PSEUDO_OOD, epoch_batches
from uncertainty_core.training.methods import classification_loss
from uncertainty_core.training.pictures import Pictures, background_centres
from uncertainty_core.training.recipe import Recipe


def flat_pictures(levels, labels, subjects=None):
    pixels = np.broadcast_to(np.uint8(levels)[:, None, None, None], (len(levels), 8, 8, 1))
    return Pictures(pixels, torch.tensor(labels), tuple(subjects or [None] * len(levels)), "")


def test_an_epoch_is_balanced_and_has_its_shares_of_blends_and_pseudo_ood():
    torch.manual_seed(0)
    labels = [0] * 600 + [1] * 40
    pictures = flat_pictures([255 * label for label in labels], labels)
    images, targets = map(torch.cat, zip(*epoch_batches(pictures, 2, Recipe()), strict=True))
    real = targets.sum(1) > 0
    assert (real.sum(), (~real).sum()) == (640, 10 * round(0.3 * 64))
    assert targets[real].mean(0).tolist() == pytest.approx([0.5, 0.5], abs=0.04)
    torch.testing.assert_close(images[real].mean((1, 2, 3)), targets[real, 1])
    assert 25 < (targets[:, 0] == 0.5).sum() < 55  # an eighth is blended, half of it across classes


def test_pseudo_ood_can_be_switched_off():
    batches = epoch_batches(flat_pictures([0, 255], [0, 1]), 2, Recipe(pseudo_ood=()))
    assert [len(images) for images, _ in batches] == [2]


def test_rotation_never_comes_near_a_half_turn():
    images = torch.zeros(200, 1, 21, 21)
    images[..., 2:5, 9:12] = 1
    turned = PSEUDO_OOD["rotate"](images)
    assert turned[..., 5:16, :].sum() / turned.sum() > 0.99


def test_the_kl_term_is_annealed_and_pseudo_ood_is_pushed_to_no_evidence():
    scores = torch.tensor([[3.0, 2.0], [3.0, 2.0]], requires_grad=True)
    targets = torch.tensor([[1.0, 0.0], [0.0, 0.0]])
    early, late = (
        classification_loss(scores, targets, done, Recipe(kl_weight=1)) for done in (0, 1)
    )
    assert late - early > 1
    assert torch.autograd.grad(early, scores)[0][1].sum() > 0


@pytest.mark.parametrize(
    ("levels", "subjects", "expected"),
    [
        ([0] * 50 + [200] * 50, None, [0, 200]),
        ([0] * 97 + [200] * 3, None, [0]),
        ([0] * 50 + [200] * 50, [f"s{n // 25}" for n in range(100)], [100]),
    ],
    ids=["two clusters", "too few images", "too few subjects"],
)
def test_a_background_centre_is_nobodys_image(levels, subjects, expected):
    centres = background_centres(flat_pictures(levels, [0] * 100, subjects), seed=0)
    assert sorted(centres[:, 0, 0, 0].tolist()) == expected


def test_a_background_of_scans_keeps_the_head_and_no_name():
    scan = cv2.circle(np.zeros((128, 128), "u1"), (64, 74), 40, 150, -1)
    lettered = cv2.putText(scan.copy(), "SURNAME", (2, 12), 0, 0.4, 255)
    pixels = np.broadcast_to(lettered[..., None], (30, 128, 128, 1))
    pictures = Pictures(pixels, torch.zeros(30), (None,) * 30, "", medical=True)
    np.testing.assert_array_equal(background_centres(pictures, seed=0)[0, 0], scan)
