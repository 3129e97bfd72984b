"""A user's own segmentation network."""

import io

import numpy as np
import pytest
import torch
from torch import nn

import uncertainty_core as uc
from tests.helpers import FIXTURES
from tests.semantic.conftest import CLASSES, FORMAT, scene, untrained, with_stranger

pytestmark = pytest.mark.filterwarnings("ignore:.*has no ordinary images")
PIXELS, LABELS = scene(300)


class Then(nn.Module):
    def __init__(self, network, step):
        super().__init__()
        self.network, self.step = network, step

    def forward(self, x):
        return self.step(self.network(x))


def test_each_pixel_gets_the_networks_own_class_and_probability(wrapped, unet):
    result = uc.explain(wrapped, PIXELS, adjusted_maps=False, target="ball")
    with torch.no_grad():
        own = unet(wrapped.preprocess(PIXELS))[0].softmax(0).numpy()
    np.testing.assert_array_equal(result.maps.classes, own.argmax(0))
    np.testing.assert_allclose(result.maps.belief, own[2] * (1 - result.maps.vacuity), atol=1e-5)
    np.testing.assert_allclose(
        result.maps.doubt, 1 - own.max(0) * (1 - result.maps.vacuity), atol=1e-5
    )


def test_the_label_regions_and_verdict_agree_with_the_mask(wrapped):
    result, shares = uc.explain(wrapped, PIXELS), np.bincount(LABELS.ravel()) / LABELS.size
    order = np.argsort(-shares)
    assert list(result.regions) == ["label", "share", "belief", "vacuity", "dissonance"]
    assert list(result.regions["label"]) == [CLASSES[k] for k in order]
    np.testing.assert_allclose(result.regions["share"], shares[order], atol=0.04)
    assert result.label == CLASSES[order[0]] == uc.score(wrapped, [PIXELS])["label"][0]
    assert all(f"“{name}”" in result.verdict for name in CLASSES)
    assert uc.score(wrapped, [PIXELS]).iloc[0].to_dict() == pytest.approx(result.row(), abs=1e-4)


def test_clear_makes_a_strange_thing_vacuous_and_leaves_the_rest(wrapped):
    picture = with_stranger(scene(301)[0])
    after, before = (uc.explain(wrapped, picture, adjusted_maps=x) for x in (None, False))
    assert after.maps.vacuity[20:44, 32:56].mean() > 0.8
    assert np.median(after.maps.vacuity[:12]) < 0.1
    assert before.maps.vacuity.max() <= 0.1 + 1e-6
    assert after.verdict == before.verdict
    assert "does not know" in after.verdict


@pytest.mark.parametrize("method", ["fullgrad", "ig", "shap", "gradcam"])
@pytest.mark.parametrize("name", ["ball", "box"])
def test_an_attribution_lies_on_its_classs_region(wrapped, method, name):
    result = uc.explain(wrapped, PIXELS, method, target=name, versus="sky", steps=16, samples=16)
    region = CLASSES.index(name) == LABELS
    assert result.maps.belief[region].mean() > 4 * result.maps.belief[~region].mean()
    assert result.row() == pytest.approx(uc.explain(wrapped, PIXELS).row())
    assert result.residual is None or result.residual < 0.5
    assert not result.warnings


def test_deletion_follows_the_labels_region(ball_finder):
    model = uc.wrap(ball_finder, output="logits", **FORMAT)
    table = uc.deletion_curves(model, PIXELS).table.set_index(["map", "order"])
    gaps = table.loc["belief", "ΔAOPC"]
    assert gaps["Local opinions"] > 0.5 > abs(gaps["Random order"])


def test_a_sweep_stays_with_its_class_though_another_grows(wrapped):
    pixels = PIXELS[14:, :]
    strip = np.concatenate([PIXELS[:8].repeat(7, 0), PIXELS[-8:]])
    assert uc.explain(wrapped, strip).label == "sky"
    assert set(uc.sweep(wrapped, pixels, "blend", other=strip, frames=2).table["label"]) == {
        "grass"
    }


def test_the_other_experiments_and_the_exports_work(wrapped, tmp_path):
    assert len(uc.latent_view(wrapped, PIXELS).table)
    assert len(uc.invert_features(wrapped, PIXELS, steps=2).table)
    assert len(uc.sweep(wrapped, PIXELS, change="attack", frames=2).table) == 2
    result = uc.explain(wrapped, with_stranger(PIXELS))
    result.export(tmp_path / "figure.svg")
    assert "unknown" in (tmp_path / "figure.svg").read_text()
    result.save(tmp_path / "saved")
    arrays = np.load(io.BytesIO((tmp_path / "saved" / "arrays.npz").read_bytes()))
    np.testing.assert_array_equal(arrays["doubt"], result.maps.doubt)


@pytest.mark.parametrize(
    "ending",
    [
        lambda z: z,
        torch.sigmoid,
        lambda z: z[:, 0],
        lambda z: {"out": torch.cat([0 * z, z], 1).softmax(1)},
    ],
)
@pytest.mark.filterwarnings("ignore:The (segmentation )?network")
def test_a_binary_network_has_two_classes_and_its_first_names_nothing(ball_finder, ending):
    model = uc.wrap(Then(ball_finder, ending), classes=["rest", "ball"], **FORMAT)
    result = uc.explain(model, PIXELS)
    assert (result.maps.classes == (LABELS == 2)).mean() > 0.99
    assert [result.label, *result.regions["label"]] == ["ball", "ball"]
    assert result.verdict == "The model sees “ball”."
    assert uc.explain(model, PIXELS[:16, 48:]).verdict == "The model sees no “ball”."


@pytest.mark.parametrize(
    ("ending", "words"), [(lambda z: z.argmax(1), "each pixel's class"), (torch.sigmoid, "overlap")]
)
def test_what_has_no_rival_scores_is_refused(unet, ending, words):
    with pytest.raises(uc.InputError, match=words):
        uc.wrap(Then(unet, ending), **FORMAT)


def test_an_evidential_network_keeps_its_own_vacuity(unet):
    model = uc.wrap(unet, activation="softplus", **FORMAT)
    with torch.no_grad():
        evidence = nn.functional.softplus(unet(model.preprocess(PIXELS))[0])
    np.testing.assert_allclose(
        uc.explain(model, PIXELS).maps.vacuity, 4 / (evidence.sum(0) + 4), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:Only 8 images")
def test_masks_in_the_data_are_passed_over_with_a_word(unet):
    pairs = list(map(scene, range(8)))
    for data in (pairs, tuple(map(np.stack, zip(*pairs, strict=True)))):
        with pytest.warns(match="labels are masks"):
            assert uc.wrap(unet, data, output="logits", **FORMAT).module.clear.is_fitted


def test_a_saved_model_gives_the_same_maps(wrapped, tmp_path):
    wrapped.save(tmp_path / "model")
    loaded = uc.load_model(tmp_path / "model", factory=lambda: untrained(4))
    first, second = (uc.explain(x, with_stranger(PIXELS)) for x in (wrapped, loaded))
    assert loaded.digest == wrapped.digest
    np.testing.assert_array_equal(first.maps.vacuity, second.maps.vacuity)


def test_the_frozen_bundle_gives_its_maps():
    model = uc.load_model(FIXTURES / "segmenter-v4", factory=lambda: untrained(4))
    frozen = np.load(FIXTURES / "segmenter-v4.npz")
    result = uc.explain(model, frozen["image"])
    for name in ("belief", "vacuity", "dissonance"):
        np.testing.assert_allclose(result.maps[name], frozen[name], atol=2e-3)


def test_a_hub_model_works_by_name_and_agrees_with_its_library(on_hub, tmp_path):
    import transformers

    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = transformers.SegformerConfig(
        decoder_hidden_size=8, id2label=dict(enumerate(CLASSES)), **sizes
    )
    network = transformers.SegformerForSemanticSegmentation(config).eval()
    processor = transformers.SegformerImageProcessor(size={"height": 64, "width": 64})
    for each in (network, processor):
        each.save_pretrained(on_hub.folder)
    uc.load_model("maker/tiny").save(tmp_path / "model")
    model = uc.load_model(tmp_path / "model")
    with torch.no_grad():
        own = network(**processor(PIXELS, return_tensors="pt")).logits[0].softmax(0).movedim(0, -1)
    evidence = uc.explain(model, PIXELS).ingredients.local.evidence
    assert list(model.classes) == CLASSES
    torch.testing.assert_close(evidence / evidence.sum(-1, keepdim=True), own)
