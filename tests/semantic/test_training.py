"""From label masks to a model, and its evaluation."""

import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import torch

import uncertainty_core as uc
from tests.semantic.conftest import CLASSES, TINY, scene, with_stranger, write_scenes
from uncertainty_core.cli import main
from uncertainty_core.inputs.datasets.label_masks import has_label_masks, read_label_masks
from uncertainty_core.progress import silent
from uncertainty_core.tasks.semantic.measure import measure_photos
from uncertainty_core.tasks.semantic.train import divide, partial_label_loss
from uncertainty_core.training.recipe import Recipe


@pytest.fixture
def small(tmp_path):
    return write_scenes(tmp_path / "small", 3)


def evaluated(capsys, data, bundle, out, *more):
    flags = ["--model", str(bundle), "--out", str(out / "figures.csv"), *more]
    assert main(["evaluate", "segmentation", str(data), *flags]) == 0
    return pd.read_csv(out / "figures.csv").set_index("figure"), capsys.readouterr().err


def test_a_trained_model_names_the_parts_and_doubts_a_stranger(painted_bundle):
    model, (pixels, labels) = uc.load_model(painted_bundle), scene(300)
    result = uc.explain(model, pixels)
    assert list(model.classes) == CLASSES
    assert model.spec.things == ("ball", "box")
    assert (result.over_original(result.maps.classes) == labels).mean() > 0.95
    assert set(result.regions["label"]) == set(CLASSES)
    assert result.verdict.index("“ball”") < result.verdict.index("“sky”")
    strange = uc.explain(model, with_stranger(pixels))
    assert strange.over_original(strange.maps.vacuity)[22:42, 34:54].mean() > 0.7
    assert uc.explain(model, pixels[:37], "fullgrad", target="ball").residual < 0.01


def test_a_patch_that_is_no_thing_is_trained_towards_the_sum_of_the_rest():
    logits, shares = torch.tensor([[0.1, 0.3, 0.6]]).log(), torch.tensor([[0.0, 0.0, 0.0, 1.0]])
    assert partial_label_loss(logits, shares, torch.tensor([0, 1])) == pytest.approx(-np.log(0.4))


def test_calibration_takes_partly_labelled_photos_and_no_twin_of_a_training_one(manifest):
    data = read_label_masks(manifest)
    parts = divide(data.of([*data.photos, *data.photos]), Recipe())
    assert {photo.extent for photo in parts.calibration.photos} == {"things"}
    assert not {x.digest for x in parts.calibration.photos} & {x.digest for x in parts.train.photos}


def test_new_photos_are_measured_and_known_ones_never(capsys, painted_bundle, manifest, tmp_path):
    new = write_scenes(tmp_path / "new", 6, first=500)
    table, said = evaluated(capsys, new, painted_bundle, tmp_path)
    assert table.loc["Pixels right", "value"] > 0.95
    assert table.loc["Doubt finds wrong pixels, AUROC", ["value", "softmax", "edges"]].min() > 0.5
    assert "Measured on 6" in said
    assert "was trained" not in said
    table, said = evaluated(capsys, manifest, painted_bundle, tmp_path, "--leave-out", "box")
    assert "To leave out box, a model was trained" in said
    assert table.loc["Vacuity finds unknown things, AUROC", "value"] > 0.9
    assert (
        "As painted knows these photos" in evaluated(capsys, manifest, painted_bundle, tmp_path)[1]
    )


def test_the_figures_are_those_of_the_maps(wrapped, small):
    lines = (small.parent / "classes.txt").read_text().split()
    (small.parent / "classes.txt").write_text("\n".join([lines[1], lines[0], *lines[2:]]))
    table = measure_photos(wrapped, read_label_masks(small), silent).set_index("figure")["value"]
    truth = np.array([1, 0, 2, 3])[np.stack([scene(seed)[1] for seed in range(3)])]
    found = np.stack([uc.explain(wrapped, scene(seed)[0]).maps.classes for seed in range(3)])
    overlaps = [
        ((found == k) & (truth == k)).sum() / ((found == k) | (truth == k)).sum() for k in range(4)
    ]
    assert table["Pixels right"] == pytest.approx((found == truth).mean())
    assert table["Pixels right"] < 0.3
    assert table["Mean IoU"] == pytest.approx(np.mean(overlaps))


def test_a_classifier_is_not_evaluated_as_a_segmenter(capsys, small):
    assert main(["evaluate", "segmentation", str(small), "--model", "mnist"]) == 2
    assert "not a segmentation model" in capsys.readouterr().err


def test_calibrating_keeps_the_head_and_its_centres(painted_bundle, tmp_path):
    images = write_scenes(tmp_path / "site", 6, first=600)
    assert main(["calibrate", str(painted_bundle), str(images), "--out", str(tmp_path / "m")]) == 0
    old, new = (uc.load_model(x).module.clear for x in (painted_bundle, tmp_path / "m"))
    assert torch.equal(old.centres, new.centres)
    assert not torch.equal(old.limits, new.limits)


def test_masks_are_read_in_every_form_that_keeps_their_values(small, tmp_path):
    expected = [photo.read_labels() for photo in read_label_masks(small).photos]
    forms = (
        lambda mask: (x := mask.convert("P"), x.putpalette([9, 200, 31, 250, 0, 7] * 128))[0],
        lambda mask: mask.convert("RGB"),
        lambda mask: PIL.Image.fromarray(np.asarray(mask, np.uint16)),
    )
    for number, form in enumerate(forms):
        form(PIL.Image.open(path := small.parent / f"{number}-mask.png")).save(path)
    (small.parent / "classes.txt").unlink()
    assert not has_label_masks(small)
    (small.parent / "Classes.TXT").write_text("\r\n".join(CLASSES) + "\r\n\r\n", "utf-8-sig")
    small.write_text(small.read_text().replace(",", ";").replace("path;mask", "Image;Mask"))
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "small")
    for source in (small, small.parent, tmp_path / archive):
        data = read_label_masks(source)
        assert list(data.classes) == CLASSES
        np.testing.assert_array_equal([photo.read_labels() for photo in data.photos], expected)


@pytest.mark.parametrize(
    ("mask", "kind", "words"),
    [
        (np.full((64, 64), 4, np.uint8), "PNG", "has the value 4, but there are 4 classes"),
        (np.zeros((64, 32), np.uint8), "PNG", "has 32 x 64 pixels"),
        (scene(0)[0], "PNG", "has colours"),
        (scene(0)[1], "JPEG", "compressed with loss"),
    ],
)
def test_a_bad_mask_is_named_with_its_cause(small, mask, kind, words):
    PIL.Image.fromarray(mask).save(small.parent / "1-mask.png", kind)
    with pytest.warns(match=f"row 3.*{words}"):
        assert len(read_label_masks(small)) == 2


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("classes.txt", "grass\n", "\ngrass\n", "Line 2 of classes.txt is empty"),
        ("classes.txt", "grass", "sky", "more than once"),
        ("photos.csv", ",all", ",most", "Write all, things or some"),
        ("photos.csv", "", "", "photos to train on"),
    ],
)
def test_a_bad_set_is_refused_with_its_cause(capsys, small, tmp_path, name, old, new, words):
    (path := small.parent / name).write_text(path.read_text().replace(old, new))
    assert main(["train", str(small), "--out", str(tmp_path / "model"), *TINY]) == 2
    assert words in capsys.readouterr().err
