"""Networks as people have them."""

import threading
import warnings

import numpy as np
import PIL.Image
import pytest
import torch
import torchvision
import transformers
from torch import nn
from torch.nn.utils import prune

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.bundles.architecture import Architecture, build_classifier
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.training.backbone import choose_backbone
from uncertainty_core.training.calibrate import with_token_scale
from uncertainty_core.training.input_format import PHOTOS
from uncertainty_core.training.pretrained import load_weights
from uncertainty_core.training.recipe import Recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*(no ordinary images|held out for calibration)")
IMAGES = np.random.default_rng(0).integers(0, 256, (48, 16, 16, 3), "u1")
LABELS = np.arange(48) % 3
FORMAT = {"size": 16, "mean": [0.5], "std": [0.25]}


def small(outputs=3):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*layers, nn.Linear(8, outputs)).eval()
    network[-1].weight.data *= 10
    return network


class Then(nn.Module):
    def __init__(self, step, outputs=3):
        super().__init__()
        self.net, self.step = small(outputs), step

    def forward(self, x):
        return self.step(self.net(x))


def logits_model(network, data=None, **more):
    return uc.wrap(network, data, output="logits", **FORMAT | more)


def scores_of(model, image=IMAGES[0], outputs=3):
    return small(outputs)(model.preprocess(image))[0].detach().double()


def assert_explains_like_the_plain_one(model, tolerance=1e-5):
    found, plain = (uc.explain(x, IMAGES[0], "fullgrad") for x in (model, logits_model(small())))
    np.testing.assert_allclose(found.opinion.belief, plain.opinion.belief, atol=tolerance)
    np.testing.assert_allclose(found.maps.vacuity, plain.maps.vacuity, atol=10 * tolerance)


def test_without_data_there_are_maps_and_no_judgement_of_familiarity(tmp_path):
    with pytest.warns(UserWarning) as said:  # noqa: PT030
        model = uc.wrap(small(), **FORMAT)
    assert [
        word in str(x.message) for x, word in zip(said, ("logits", "familiarity"), strict=True)
    ] == [True] * 2
    result = uc.explain(model, IMAGES[0])
    shares = result.opinion.belief / result.opinion.belief.sum()
    np.testing.assert_allclose(shares, scores_of(model).softmax(0), atol=1e-6)
    assert np.isnan(result.latent.p_value)
    assert (result.latent.scale, result.latent.unfamiliar) == (1, None)
    assert "Familiarity cannot be judged" in " ".join(
        x.get_text() for ax in result.figure().axes for x in ax.texts
    )
    model.save(tmp_path / "own")
    again = uc.load_model(tmp_path / "own", factory=small)
    assert again.digest == model.digest
    for needs_clear in (uc.latent_view, uc.invert_features):
        with pytest.raises(uc.InputError, match="no ordinary images"):
            needs_clear(model, IMAGES[0])


@pytest.mark.parametrize("reading", [{"output": "logits"}, {"activation": "exp"}])
def test_unlabelled_images_give_a_p_value(reading):
    model = uc.wrap(small(), list(IMAGES), **reading, **FORMAT)
    red = np.broadcast_to(np.uint8([255, 0, 0]), (16, 16, 3))
    fresh = np.random.default_rng(1).integers(0, 256, (40, 16, 16, 3), "u1")
    assert uc.score(model, [red]).unfamiliar.all()
    assert uc.score(model, fresh).unfamiliar.mean() < 0.2


def test_labels_add_figures_and_indices_mean_the_named_classes():
    model = logits_model(small(), (IMAGES, LABELS), classes=["a", "b", "c"])
    right = uc.score(model, IMAGES).label == np.array(["a", "b", "c"])[LABELS]
    assert {x.name: x.value for x in model.spec.measures}["Accuracy"] == right.mean()
    assert model.name == "your network"


@pytest.mark.parametrize(
    ("step", "reading"),
    [
        (nn.Softplus(), {"output": "evidence"}),
        (lambda z: nn.functional.softplus(z) + 1, {"output": "alpha"}),
        (lambda z: z, {"activation": nn.functional.softplus}),
        (lambda z: z, {"activation": lambda z: (1 + z.exp()).log()}),
    ],
)
def test_each_reading_gives_the_networks_own_evidence_and_no_false_warning(step, reading):
    model = uc.wrap(Then(step), **reading, **FORMAT)
    result = uc.explain(model, IMAGES[0], "fullgrad")
    expected = nn.functional.softplus(scores_of(model))
    np.testing.assert_allclose(result.opinion.evidence, expected, atol=1e-5)
    assert result.residual < 1e-5
    assert result.warnings == ()


def test_two_functions_do_not_share_results_and_neither_can_be_saved(tmp_path):
    once, twice = (
        uc.wrap(small(), activation=lambda z, k=k: k * z.exp(), **FORMAT) for k in (1, 2)
    )
    first, second = (uc.explain(x, IMAGES[0]).opinion.evidence for x in (once, twice))
    np.testing.assert_allclose(second, 2 * first)
    with pytest.raises(uc.InputError, match="holds no code"):
        once.save(tmp_path / "own")
    assert not (tmp_path / "own").exists()
    with pytest.raises(ValueError, match="activation is missing"):
        Spec.model_validate_json(once.spec.model_dump_json())


@pytest.mark.parametrize(
    ("reading", "cause"),
    [
        ({"output": "evidence"}, "never below 0"),
        ({"output": "alpha"}, "never below 1"),
        ({"output": "softmax"}, "Unknown output"),
        ({"activation": lambda z: z}, "never negative"),
        ({"output": "logits", "activation": "exp"}, "both"),
    ],
)
def test_a_reading_that_cannot_be_right_is_refused(reading, cause):
    with pytest.raises(uc.InputError, match=cause):
        uc.wrap(Then(lambda z: z - 50), **reading, **FORMAT)


@pytest.mark.filterwarnings("ignore:The network (returns 2|ends in)")
@pytest.mark.parametrize(
    "step",
    [
        lambda z: (z, 2 * z),
        lambda z: {"features": 2 * z, "logits": z},
        lambda z: {"anything": z},
        lambda z: transformers.modeling_outputs.ImageClassifierOutput(logits=z),
        lambda z: z[:, :, None, None],
        lambda z: z.squeeze(),
        lambda z: z.softmax(1),
        lambda z: nn.functional.log_softmax(z, 1),
    ],
)
def test_scores_are_found_in_any_wrapping(step):
    assert_explains_like_the_plain_one(logits_model(Then(step)))


@pytest.mark.filterwarnings("ignore:The network ends in")
@pytest.mark.parametrize(
    "step", [lambda z: z, lambda z: z[:, 0], torch.squeeze, torch.sigmoid, lambda z: z[..., None]]
)
def test_a_single_score_is_two_classes(step, tmp_path):
    logits_model(Then(step, 1)).save(tmp_path / "own")
    model = uc.load_model(tmp_path / "own", factory=lambda: Then(step, 1))
    for method in ("fullgrad", "local"):
        belief = uc.explain(model, IMAGES[0], method).opinion.belief
        assert belief[1] / belief.sum() == pytest.approx(
            scores_of(model, outputs=1).sigmoid().item()
        )


def test_adapting_a_binary_classifier_keeps_all_its_features():
    model = uc.adapt(Then(lambda z: z[:, 0], 1), (IMAGES, LABELS), epochs=1, **FORMAT)
    x = model.preprocess(IMAGES[0])
    torch.testing.assert_close(model.network.backbone(x), small(1)[:-1](x))


def pruned():
    network = small()
    prune.identity(network[0], "weight")
    return network


def made_for_inference():
    with torch.inference_mode():
        return small()


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [
        (lambda: small().half(), 5e-3),
        (lambda: small().bfloat16(), 2e-2),
        (lambda: small().double(), 1e-5),
        (lambda: torch.compile(small()), 1e-5),
        (pruned, 1e-5),
        (made_for_inference, 1e-5),
    ],
)
def test_a_network_works_however_it_is_stored_and_stays_as_it_is(make, tolerance):
    network, x = make(), torch.rand(1, 3, 16, 16)
    before = next(network.parameters()).dtype
    assert_explains_like_the_plain_one(logits_model(network), tolerance)
    expected = uc.fullgrad(small(), x, [1])
    assert np.abs(uc.fullgrad(network, x, [1]) - expected).mean() < 10 * tolerance
    assert next(network.parameters()).dtype == before


def locked():
    network = small()
    network.lock = threading.Lock()
    return network


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.jit.script(small()), "TorchScript"),
        (lambda: torch.jit.trace(small(), torch.rand(1, 3, 16, 16)), "TorchScript"),
        (locked, "cannot be copied"),
        (lambda: Then(lambda z: {"a": z, "b": z}), "a dict of a, b"),
        (lambda: Then(lambda z: z.numpy()), "returns a ndarray"),
        (lambda: Then(lambda z: z.argmax(1)), "a row of scores"),
        (lambda: nn.Bilinear(3, 3, 3), "images alone"),
    ],
)
def test_what_cannot_work_is_refused_by_its_cause(make, cause):
    with pytest.raises(uc.InputError, match=cause):
        logits_model(make())


def test_a_network_that_switches_gradients_off_is_told_so_and_has_local_opinions():
    network = small()
    network[0].register_forward_hook(lambda _layer, _args, output: output.detach())
    model = logits_model(network)
    for method in ("fullgrad", "ig", "shap", "gradcam"):
        with pytest.raises(uc.InputError, match="switches gradients off"):
            uc.explain(model, IMAGES[0], method)
    assert uc.explain(model, IMAGES[0], "local").maps.belief.any()


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_every_call_works_under_the_callers_mode(mode):
    def calls():
        mnist, digit = uc.load_model("mnist"), SAMPLES / "digit-4.png"
        adapted = uc.adapt(small(), (IMAGES, LABELS), epochs=1, **FORMAT)
        return [
            uc.explain(mnist, digit, "fullgrad").maps.belief,
            uc.explain_many(logits_model(small()), IMAGES[:2], "ig")[1].maps.belief,
            uc.score(adapted, IMAGES[:2]).vacuity,
            uc.sweep(mnist, digit, "attack", frames=2).table.vacuity,
        ]

    with warnings.catch_warnings(action="ignore"):
        with mode():
            inside = calls()
        for found, expected in zip(inside, calls(), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("key", [str, int])
def test_numbered_folders_are_read_in_the_order_that_the_network_has(key, tmp_path):
    images = np.zeros((24, 12, 12), "u1")
    for index, image in enumerate(images):
        image[index % 12] = 200 + index
        (tmp_path / str(index % 12)).mkdir(exist_ok=True)
        PIL.Image.fromarray(image).save(tmp_path / str(index % 12) / f"{index}.png")
    network = nn.Sequential(nn.Flatten(), nn.Linear(144, 12, bias=False))
    network[1].weight.data = torch.eye(12)[sorted(range(12), key=key)].repeat_interleave(12, 1)
    with pytest.warns(UserWarning, match="order .* gets 100% of the labels"):
        model = uc.wrap(network, tmp_path, output="evidence", mean=[0], std=[1])
    assert list(uc.score(model, images[:12]).label) == list(map(str, range(12)))


def test_proportions_are_kept_where_the_network_allows_it():
    wide = np.zeros((30, 120, 3), "u1")
    assert logits_model(small(), keep_proportions=True).preprocess(wide).shape[2:] == (8, 32)
    fixed = nn.Sequential(nn.Conv2d(3, 1, 1), nn.Flatten(), nn.Linear(256, 2))
    with pytest.raises(uc.InputError, match="one size alone"):
        logits_model(fixed, keep_proportions=True)


def test_a_feature_extractor_with_a_list_for_its_size_can_be_adapted():
    config = transformers.ViTConfig(
        image_size=[16, 32], patch_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    network = transformers.ViTModel(config, add_pooling_layer=False)
    model = uc.adapt(network, (IMAGES, LABELS), mean=[0.5], std=[0.5], epochs=1)
    assert uc.explain(model, IMAGES[0], "local").maps.belief.shape == (16, 32)
    model.network.head.scores.bias.data += 9
    scaled = with_token_scale(model, read_dataset(list(IMAGES)))
    vacuity = [
        each.ingredients.local.vacuity() for each in uc.explain_many(scaled, IMAGES, "local")
    ]
    assert np.mean(np.array(vacuity) > 0.5) == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("name", ["googlenet", "mnasnet0_5"])
def test_torchvisions_special_cases_answer_as_torchvision_does(name, monkeypatch, tmp_path):
    weights = torchvision.models.get_model_weights(name).DEFAULT
    extra = {"init_weights": False} if name == "googlenet" else {}
    state = torchvision.models.get_model(name, **extra).state_dict()
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *_, **__: state)
    with warnings.catch_warnings(action="ignore"):
        theirs = torchvision.models.get_model(name, weights=weights).eval()
    uc.load_model(f"torchvision/{name}").save(tmp_path / name)
    model = uc.load_model(tmp_path / name)
    x = model.preprocess(SAMPLES / "cat.png")
    assert model.classes[281] == "tabby"
    seen = []
    for first in (next(model.network.body.children()), next(theirs.children())):
        first.register_forward_pre_hook(lambda _layer, args: seen.append(args[0]))
    torch.testing.assert_close(model.network(x), theirs(x))
    torch.testing.assert_close(*seen)


def test_torchvisions_largest_vit_is_built_for_the_size_of_its_weights():
    with torch.device("meta"):
        backbone = choose_backbone(
            Recipe.of(arch="torchvision/vit_h_14", pretrained=False), PHOTOS, 0, None
        )
        again = build_classifier(
            Architecture(source="torchvision", name="vit_h_14"), backbone.preprocessing
        )
    assert backbone.preprocessing.size == (again.image_size,) * 2 == (518, 518)


def test_a_state_dict_of_a_compiled_parallel_network_loads(tmp_path):
    torch.save(torch.compile(nn.DataParallel(small())).state_dict(), tmp_path / "weights.pt")
    network = small()
    nn.init.zeros_(network[0].weight)
    load_weights(network, tmp_path / "weights.pt")
    torch.testing.assert_close(network.state_dict(), small().state_dict())
