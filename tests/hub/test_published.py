"""A pretrained network is the one that its makers published: its input, and all its weights."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import PIL.Image
import pytest
import timm
import torch
import torchvision
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from timm.models._hub import save_for_hf
from torch import nn

import uncertainty_core as uc
from tests.helpers import SAMPLES, shapes
from uncertainty_core import hub
from uncertainty_core.bundles.architecture import RESNET_WEIGHTS
from uncertainty_core.preprocessing.processor import Processor

pytestmark = pytest.mark.filterwarnings("ignore:.*(no ordinary images|held out for calibration)")
CAT = PIL.Image.open(SAMPLES / "cat.png").convert("RGB")
PHOTOS = [CAT, CAT.resize((90, 211)), CAT.resize((20, 17)), CAT.convert("L").convert("RGB")]
NAMES = dict(enumerate("abc"))
SQUARE = {"height": 32, "width": 32}


def vit(kind=transformers.ViTForImageClassification, **more):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    settings = {"image_size": 32, "patch_size": 8, "num_hidden_layers": 1, "id2label": NAMES}
    return kind(transformers.ViTConfig(**sizes | settings | more)).eval()


def resnet():
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", id2label=NAMES
    )
    return transformers.ResNetForImageClassification(config).eval()


def saved(folder, network, processor=None):
    network.save_pretrained(folder)
    (processor or transformers.ViTImageProcessor(size=SQUARE)).save_pretrained(folder)
    return folder


def test_every_figure_shows_what_a_processor_cropped_away(run, tmp_path):
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 32})
    model = uc.load_model(saved(tmp_path / "tuned", resnet(), processor))
    PIL.Image.new("RGB", (300, 100), "white").save(photo := tmp_path / "wide.png")
    result = uc.explain(model, photo)
    assert run("explain", photo, "--model", tmp_path / "tuned", "--out", tmp_path / "out")[0] == 0
    result.save(tmp_path / "saved")
    written = next((tmp_path / "out").glob("*figure.png")).read_bytes()
    assert written == (tmp_path / "saved" / "figure.png").read_bytes()
    for figure in (result.figure(), uc.grid([result]).figure()):
        drawn = next(axes for axes in figure.axes if axes.images).images[0].get_array()
        middle = drawn[len(drawn) // 2, :, 0] / drawn.max()
        assert drawn.shape[1] == 3 * drawn.shape[0]
        np.testing.assert_allclose(middle[[0, len(middle) // 2, -1]], [0.3, 1, 0.3], atol=0.01)


def assert_same_input(model, transform):
    for photo in PHOTOS:
        torch.testing.assert_close(
            model.preprocess(photo)[0], transform(photo).float(), atol=1e-4, rtol=1e-4
        )


def timms_transform(network):
    return timm.data.create_transform(**timm.data.resolve_model_data_config(network))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ViT", {"size": SQUARE, "do_rescale": False, "do_normalize": False}),
        ("ConvNext", {"size": {"shortest_edge": 32}, "crop_pct": 0.8}),
        ("EfficientNet", {"size": SQUARE, "include_top": True, "rescale_offset": True}),
        ("MobileViT", {"size": {"shortest_edge": 40}, "crop_size": SQUARE}),
        ("Levit", {"size": {"shortest_edge": 32}, "crop_size": SQUARE}),
        ("Bit", {"size": {"shortest_edge": 32}, "do_center_crop": False}),
    ],
)
def test_a_network_of_transformers_gets_what_its_processor_gives(kind, options, tmp_path):
    processor = getattr(transformers, f"{kind}ImageProcessor")(**options)
    network = type(resnet()).from_pretrained(saved(tmp_path / "tuned", resnet(), processor))
    uc.load_model(tmp_path / "tuned").save(tmp_path / "bundle")
    shutil.move(tmp_path / "tuned", tmp_path / "away")
    from_bundle = uc.load_model(tmp_path / "bundle")
    assert str(tmp_path) not in (tmp_path / "bundle" / "model.json").read_text()
    shutil.move(tmp_path / "away", tmp_path / "tuned")
    for model in (from_bundle, uc.wrap(network, output="logits")):
        assert_same_input(model, lambda x: processor(x, return_tensors="pt").pixel_values[0])
        x = processor(CAT, return_tensors="pt").pixel_values.float()
        expected = network(x).logits.softmax(1)[0].detach()
        for result in (uc.explain(model, CAT), uc.explain(model, x[0], preprocessed=True)):
            np.testing.assert_allclose(result.opinion.probability, expected, atol=1e-4)


def test_a_timm_name_agrees_with_timm(hub_weights):
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    model, transform = uc.load_model(RESNET_WEIGHTS), timms_transform(network)
    assert_same_input(model, transform)
    expected = network(torch.stack(list(map(transform, PHOTOS)))).softmax(1).detach()
    found = uc.score(model, PHOTOS, by_class=True).filter(like="probability_")
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_torchvision_name_gets_its_weights_transform(monkeypatch):
    weights = torchvision.models.get_model_weights("squeezenet1_1").DEFAULT
    state = torchvision.models.squeezenet1_1().state_dict()
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *_, **__: state)
    assert_same_input(uc.load_model("torchvision/squeezenet1_1"), weights.transforms())


def test_a_size_or_the_proportions_give_the_whole_picture_and_so_does_a_new_head():
    network = timm.create_model("test_resnet", num_classes=3)
    cropped = uc.wrap(network, list(shapes(15)[0]), output="logits")
    assert_same_input(cropped, timms_transform(network))
    whole = [
        uc.wrap(network, output="logits", **x) for x in ({"size": 64}, {"keep_proportions": 1})
    ]
    for model in (cropped, *whole, uc.adapt(network, shapes(15), epochs=1)):
        result = uc.explain(model, CAT)
        assert np.isnan(result.over_original(result.maps.belief)).any() == (model is cropped)


@settings(max_examples=25)
@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from(["center", "squash", "border"]))
def test_the_box_is_the_part_that_the_processor_keeps(height, width, mode):
    config = {"input_size": (3, 200, 200), "crop_pct": 0.8, "crop_mode": mode}
    top, left, bottom, right = Processor.of_timm(config).apply(np.zeros((height, width), "f4"))[1]
    if max(height, width) <= 32 * min(height, width):
        side = {"center": min(height, width), "border": max(height, width)}.get(mode)
        kept = 0.8 * np.array([side or height, side or width])
        assert (bottom - top, right - left) == pytest.approx(kept, rel=0.04 if side else 0.01)
    assert (top + bottom) / 2 == pytest.approx(height / 2, abs=0.01 * (bottom - top) + 0.01)
    assert (left + right) / 2 == pytest.approx(width / 2, abs=0.01 * (right - left) + 0.01)


def test_a_grey_network_gets_grey_pictures(tmp_path):
    processor = transformers.ViTImageProcessor(size=SQUARE, image_mean=[0.3], image_std=[0.2])
    model = uc.load_model(saved(tmp_path, vit(num_channels=1), processor))
    expected = processor(CAT.convert("L"), return_tensors="pt").pixel_values
    torch.testing.assert_close(model.preprocess(CAT), expected, atol=0.03, rtol=0)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_timm_repository_brings_its_head_and_its_names(on_hub, channels, tmp_path):
    network = timm.create_model("test_resnet", num_classes=3, in_chans=channels).eval()
    more = {"model_config": {"label_names": list("abc")}, "model_args": {"in_chans": channels}}
    save_for_hf(network, on_hub.folder, safe_serialization=True, **more)
    for number, name in enumerate(["maker/tiny", on_hub.folder]):
        uc.load_model(name).save(tmp_path / str(number))
        model = uc.load_model(tmp_path / str(number))
        x = model.preprocess(CAT)
        assert (model.classes, x.shape[1]) == (("a", "b", "c"), channels)
        torch.testing.assert_close(model.network(x), network(x))


def own_head():
    network = vit()
    network.classifier = nn.Sequential(nn.Dropout(), nn.Linear(8, 3))
    return network


def wider_head():
    network = vit()
    network.classifier = nn.Linear(8, 5)
    return network


@pytest.mark.parametrize("make", [own_head, wider_head])
def test_weights_that_leave_a_part_random_are_refused_and_nothing_stays_muted(make, tmp_path):
    transformers.logging.set_verbosity_warning()
    with pytest.raises(uc.InputError, match=r"do not fill.*classifier\.weight would be random"):
        uc.load_model(saved(tmp_path, make()))
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING


def test_so_are_timms(tmp_path):
    network = timm.create_model("test_resnet", num_classes=3)
    network.fc = nn.Sequential(network.fc)
    save_for_hf(network, tmp_path, safe_serialization=True)
    with pytest.raises(uc.InputError, match=r"fc\.weight would be random"):
        uc.load_model(tmp_path)


def test_a_pooler_that_is_never_read_may_be_missing(on_hub, tmp_path):
    saved(on_hub.folder, vit(lambda config: transformers.ViTModel(config, add_pooling_layer=False)))
    model = uc.adapt("maker/tiny", shapes(15), epochs=1)
    model.save(tmp_path / "own")
    assert uc.load_model(tmp_path / "own").digest == model.digest


def test_two_heads_are_both_put_to_each_position():
    torch.manual_seed(0)
    network = timm.create_model("deit_tiny_distilled_patch16_224", depth=1, img_size=32)
    network.head_dist.bias.data[7] = 30
    model = uc.wrap(network, output="logits")
    for result in uc.explain_many(model, PHOTOS[:2], "local"):
        assert (result.label, set(result.maps["classes"].ravel())) == ("cock", {7})


@pytest.mark.parametrize("precision", ["highest", "high"])
def test_a_network_may_read_and_set_torchs_flags(precision):
    class Network(nn.Sequential):
        def forward(self, x):
            seen.append((torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()))
            with torch.backends.cudnn.flags(enabled=False):
                return super().forward(x)

    seen = []
    network = Network(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model = uc.wrap(network, output="logits", size=16, mean=0.5, std=0.5)
    torch.set_float32_matmul_precision(precision)
    try:
        uc.explain(model, CAT, "fullgrad")
        assert seen[-1] == (False, "highest")
        network(torch.zeros(1, 3, 8, 8))
        assert seen[-1] == (True, precision)
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("knows_revision", [True, False])
def test_a_bundle_outlives_a_change_of_its_weights_on_the_hub(
    on_hub, knows_revision, tmp_path, monkeypatch
):
    first, later = vit(), on_hub.folder.with_name("b" * 40)
    saved(on_hub.folder, first)
    uc.load_model("maker/tiny").save(tmp_path / "own")
    saved(later, vit(hidden_size=16))
    on_hub.main.write_text(later.name)
    if not knows_revision:
        spec = json.loads((tmp_path / "own" / "model.json").read_text())
        assert spec["architecture"]["hub"].pop("revision") == on_hub.folder.name
        (tmp_path / "own" / "model.json").write_text(json.dumps(spec))

        def info(_repository, name, revision):
            digest = hashlib.sha256((later.with_name(revision) / name).read_bytes()).hexdigest()
            return [SimpleNamespace(lfs=SimpleNamespace(sha256=digest))]

        commits = [SimpleNamespace(commit_id=x.name) for x in (later, on_hub.folder)]
        monkeypatch.setattr(huggingface_hub, "list_repo_commits", lambda _: commits)
        monkeypatch.setattr(huggingface_hub, "get_paths_info", info)
    model = uc.load_model(tmp_path / "own")
    x = model.preprocess(CAT)
    torch.testing.assert_close(model.network(x), first(x).logits)


def test_the_bundled_models_name_their_revisions_and_see_the_whole_photo(imagenet):
    for name in ("imagenet", "imagenette", "pedestrians"):
        assert '"revision": "' in (SAMPLES.parents[1] / "models" / name / "model.json").read_text()
    assert hub.is_cached(imagenet.spec.hub)
    result = uc.explain(imagenet, CAT)
    assert not np.isnan(result.over_original(result.maps.belief)).any()
