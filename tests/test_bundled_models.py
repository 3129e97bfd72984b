"""The bundled models against their targets, through the public interface, on part of each set."""

import tarfile
import tomllib

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import uncertainty_core as uc
from tests.helpers import ROOT, SAMPLES, fashion_mnist, public_data
from uncertainty_core.bundles.card import model_card
from uncertainty_core.bundles.folder import installed
from uncertainty_core.evaluation.report import read_report
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.registry import describe
from uncertainty_core.training.recipe import Recipe


def scored(model, path, step=1):
    items = read_dataset(path).part("test").items[::step]
    table = uc.score(model, (item.read() for item in items))
    table["correct"] = table["label"] == [model.spec.class_name(item.label) for item in items]
    return table, items


def auroc(familiar, ood_sets):
    truth = [0] * len(familiar) + [1] * len(ood_sets)
    return roc_auc_score(truth, [*familiar["ood_score"], *ood_sets["ood_score"]])


def share_with_dissonance(model, images):
    return np.mean([uc.explain(model, image, "fullgrad").maps.dissonance.any() for image in images])


def mistakes(table, items):
    return [items[row].read() for row in table.index[~table["correct"]]]


def test_mnist(mnist):
    table, items = scored(mnist, public_data("mnist.npz"))
    assert table["correct"].mean() >= 0.99
    assert 0.03 <= table["unfamiliar"].mean() <= 0.07
    assert share_with_dissonance(mnist, mistakes(table, items)) >= 0.4
    right = [items[row].read() for row in table.index[table["correct"]][:400]]
    assert share_with_dissonance(mnist, right) <= 0.05
    pairs = [(a, b) for a, b in zip(items[:200], items[200:400], strict=True) if a.label != b.label]
    assert (
        share_with_dissonance(mnist, [(a.read().pixels + b.read().pixels) / 2 for a, b in pairs])
        >= 0.2
    )
    assert auroc(table, scored(mnist, fashion_mnist())[0]) >= 0.993


def test_imagenette(hub_weights):
    model = uc.load_model("imagenette")
    table, _ = scored(model, public_data("imagenette.tar.xz"))
    assert table["correct"].mean() >= 0.96
    assert auroc(table, scored(model, public_data("flowers102.tar.xz"), 4)[0]) >= 0.97


def test_imagenet(imagenet):
    """On a tenth of the photos that were kept out of its calibration."""
    photos = read_dataset(public_data("imagenet.tar.xz")).part("test").items
    items = sorted(photos, key=lambda item: item.name)[1::20]
    table = uc.score(imagenet, (item.read() for item in items))
    assert len(set(imagenet.classes)) == 1000
    assert (table["label"] == [imagenet.spec.class_name(x.label) for x in items]).mean() >= 0.8
    assert table["unfamiliar"].mean() <= 0.1
    assert auroc(table, scored(imagenet, public_data("svhn.tar.xz"), 150)[0]) >= 0.98


@pytest.mark.parametrize(
    ("name", "accuracy", "against"),
    [("cifar10", 0.89, {"svhn": 0.96, "cifar100": 0.85}), ("svhn", 0.91, {})],
)
def test_small_photos(name, accuracy, against):
    model = uc.load_model(name)
    table, items = scored(model, public_data(f"{name}.tar.xz"), 2)
    assert table["correct"].mean() >= accuracy
    assert 0.03 <= table["unfamiliar"].mean() <= 0.08
    assert share_with_dissonance(model, mistakes(table, items)[:50]) >= 0.3
    for other, least in against.items():
        assert auroc(table, scored(model, public_data(f"{other}.tar.xz"), 4)[0]) >= least


@pytest.mark.parametrize(("name", "least"), [("alzheimer", 0.99), ("glioma", 0.98)])
@pytest.mark.parametrize(("data", "step"), [("flowers102.tar.xz", 5), ("mnist.npz", 150)])
def test_the_mri_models_flag_photos_and_digits(name, least, data, step):
    table, _ = scored(uc.load_model(name), public_data(data), step)
    assert table["unfamiliar"].mean() >= least


def test_scenes_names_what_it_knows_and_tells_ignorance_from_ambiguity(scenes):
    known, helmet, flower, cup = (
        uc.explain(scenes, SAMPLES / f"{name}.png")
        for name in ("camera", "astronaut", "dahlia", "cup-or-bowl")
    )
    assert len(scenes.classes) == 133
    assert set(known.regions["label"]) == {"person", "sky", "grass"}
    assert helmet.label == "person"
    assert (
        helmet.maps.vacuity[360:400, 340:380].mean()
        > 0.6
        > helmet.maps.doubt[90:130, 170:220].mean()
    )
    assert flower.verdict.startswith("The model does not know the main thing")
    assert cup.verdict.endswith("whether the marked part is “bowl” or “cup”.")
    assert "bowl" not in set(cup.regions["label"])


def test_the_samples_are_what_their_groups_say(mnist):
    index = tomllib.loads((SAMPLES / "samples.toml").read_text(encoding="utf-8"))
    assert set(index["samples"]) == {path.stem for path in SAMPLES.glob("*.png")}
    for group, names in index["galleries"]["digits"].items():
        for name in names:
            result = uc.explain(mnist, SAMPLES / f"{name}.png")
            holds = {
                "Ambiguous": result.maps.dissonance.any(),
                "Clear": result.label == name[-1] and result.opinion.vacuity < 0.05,
                "Unfamiliar": result.latent.unfamiliar,
            }
            assert holds[group], name


@pytest.mark.parametrize("name", installed())
def test_each_card_is_the_generated_one_and_each_bundle_follows_its_recipe(name):
    spec, recipe = (
        describe(ROOT / "models" / name),
        Recipe.of(ROOT / "recipes" / f"{name}.toml"),
    )
    assert (ROOT / "models" / name / "README.md").read_text(encoding="utf-8") == model_card(
        name, spec
    )
    assert spec.about == recipe.about
    chosen = recipe.model_dump(mode="json", exclude_unset=True, exclude={"about", "rename"})
    assert chosen.items() <= spec.provenance.recipe.items()


def test_the_models_fit_their_budget():
    assert sum(path.stat().st_size for path in (ROOT / "models").glob("[!.]*/*")) < 55e6


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
def test_a_shipped_evaluation_is_of_the_shipped_model(name):
    path = ROOT / "assets" / "evaluations" / f"{name}.json"
    assert read_report(path.name, path.read_bytes()).model_digest == uc.load_model(name).digest


def test_glioma_on_heads_from_other_scanners(tmp_path):
    with tarfile.open(public_data("head_scans.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    model, folder = uc.load_model("glioma"), tmp_path / "head_scans"
    assert model.digest.startswith("0af6afad9f4a")  # reviews are filed under it
    ill = uc.explain_volume(model, folder / "glioblastoma_01_t1c.nii.gz")
    mask = uc.read_volume(folder / "glioblastoma_01_mask.nii.gz").values > 0
    assert ill.outline[mask].mean() > 0.6
    healthy = uc.explain_volume(model, folder / "normal_t1.nii.gz").table.query("in_range")
    assert healthy["accepted"].mean() > 0.8
    assert (healthy["lesion"] > 0.5).mean() < 0.06
