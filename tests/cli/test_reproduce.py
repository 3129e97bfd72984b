import io
import json
import zipfile

import numpy as np
import pypdf
import pytest

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES
from tests.scans import lopsided, nifti

EXPERIMENTS = {
    "shap": lambda model, image: uc.explain(model, image, "shap", seed=3, threshold=0.2),
    "blend": lambda model, image: uc.sweep(model, image, "blend", frames=3, other=np.eye(28)),
    "deletion": uc.deletion_curves,
    "latent": lambda model, image: uc.latent_view(model, image, preset="paper", views=9),
    "inversion": lambda model, image: uc.invert_features(model, image, steps=3),
    "regions": uc.region_map,
}


def member(archive, name):
    return zipfile.ZipFile(archive).read(name)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_reproduced_figure_has_the_originals_arrays(run, torn, tmp_path, name):
    archive = tmp_path / "figure.zip"
    model = uc.load_model("mnist")
    EXPERIMENTS[name](model, torn).export(archive)
    code, out, _ = run("reproduce", archive, "--out", tmp_path, "--model", "mnist")
    assert (code, out.split(". ")[0]) == (0, "Computed anew: the arrays equal the stored ones")
    stored, fresh = (
        np.load(io.BytesIO(member(archive, "arrays.npz"))),
        np.load(tmp_path / "arrays.npz"),
    )
    assert list(stored) == list(fresh)
    assert all(np.array_equal(stored[key], fresh[key], equal_nan=True) for key in stored)
    assert pypdf.PdfReader(tmp_path / "figure.pdf").pages[0].extract_text()


def test_the_manifest_names_all_that_the_figure_depends_on(mnist, torn, tmp_path):
    uc.explain(mnist, torn, "shap", seed=3).export(tmp_path / "a.zip")
    manifest = json.loads(member(tmp_path / "a.zip", "manifest.json"))
    assert manifest["models"] == [{"name": "mnist", "digest": mnist.digest}]
    assert manifest["inputs"][0]["digest"] == torn.digest
    assert manifest["view"]["options"].items() >= {"method": "shap", "seed": 3}.items()
    assert manifest["versions"]["numpy"] == np.__version__
    assert b"by SHAP" in member(tmp_path / "a.zip", "caption.txt")


def test_another_model_is_named_and_the_figure_is_still_redrawn(run, bundle, seven, tmp_path):
    uc.explain(uc.load_model(bundle), seven).export(tmp_path / "a.zip")
    for flags, complaint in (([], "is not installed"), (["--model", "mnist"], "differs from")):
        code, out, err = run("reproduce", tmp_path / "a.zip", *flags)
        assert (code, out.startswith("Redrawn"), complaint in err) == (0, True, True)
    assert "equal" in run("reproduce", tmp_path / "a.zip", "--model", bundle)[1]


def test_a_scan_is_withheld_unless_asked_for_and_can_be_given_back(run, mnist, tmp_path):
    scan, archive = tmp_path / "scan.nii", tmp_path / "a.zip"
    scan.write_bytes(nifti(lopsided()))
    result = uc.explain(mnist, uc.read_volume(scan).slices[2])
    result.export(archive)
    assert "inputs.npz" not in zipfile.ZipFile(archive).namelist()
    drawn = np.load(io.BytesIO(member(archive, "plate/arrays.npz")))
    assert not any(np.array_equal(each, result.image.pixels) for each in drawn.values())
    assert "withholds its input" in run("reproduce", archive)[2]
    assert "equal" in run("reproduce", archive, "--input", scan)[1]
    assert run("reproduce", archive, "--input", SAMPLES / "cat.png")[0] == 2
    result.export(archive, include_input=True)
    assert "equal" in run("reproduce", archive)[1]


@pytest.mark.parametrize(
    ("name", "bundle", "extra"), [("figure-v1", "v2", "conflict"), ("figure-v2", "v3", "contrast")]
)
def test_a_frozen_archive_of_a_frozen_bundle_is_computed_anew(run, tmp_path, name, bundle, extra):
    archive, flags = FIXTURES / f"{name}.zip", ("--out", tmp_path)
    model = "--model", FIXTURES / f"bundle-{bundle}"
    factory = "--model-factory", "tests.helpers:pooled_network"
    code, out, err = run("reproduce", archive, *flags, *model, *factory)
    assert (code, out.startswith("Computed anew"), err) == (0, True, "")
    fresh, stored = (
        np.load(tmp_path / "arrays.npz"),
        np.load(io.BytesIO(member(archive, "arrays.npz"))),
    )
    assert extra in stored
    for key in stored:
        np.testing.assert_allclose(fresh[key], stored[key], rtol=1e-3, atol=1e-3)
    assert "Redrawn" in run("reproduce", archive, *flags)[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade Doubtmap"),
        ({"format": "other"}, "not a Doubtmap figure"),
        ({"printing": 7}, "a.zip"),
    ],
)
def test_a_foreign_or_damaged_archive_gets_one_line(run, tmp_path, change, message):
    manifest = json.loads(member(FIXTURES / "figure-v1.zip", "manifest.json"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | change))
    code, _, err = run("reproduce", tmp_path / "a.zip")
    assert (code, err.count("\n"), message in err) == (2, 1, True)
