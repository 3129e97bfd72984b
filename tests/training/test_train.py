from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

import uncertainty_core as uc
from tests.helpers import SHAPES, shapes
from uncertainty_core import hub
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.train import train
from uncertainty_core.training import optimise, pictures
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.methods import classification_loss
from uncertainty_core.training.recipe import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")

DATA, (NEW_IMAGES, NEW_LABELS) = shapes(70), shapes(20, seed=1)
CPU = torch.device("cpu")


def trained(data=DATA, weights=None, **options):
    return train(read_dataset(data), Recipe.of(**options), TrainingRun(CPU), weights=weights)


def accuracy(model):
    return (uc.score(model, NEW_IMAGES)["label"] == NEW_LABELS).mean()


def figure(model, name):
    return next(measure.value for measure in model.spec.measures if measure.name.startswith(name))


def test_the_defaults_work_on_a_small_set():
    model = trained()
    noise = np.random.default_rng(0).random((20, 16, 16))
    assert model.classes == SHAPES
    assert accuracy(model) > 0.95
    assert uc.score(model, NEW_IMAGES)["unfamiliar"].mean() < 0.2
    assert uc.score(model, noise)["unfamiliar"].all()
    assert not model.spec.provenance.warnings


def test_the_defaults_work_at_a_hundred_classes():
    random = np.random.default_rng(0)
    patterns = np.kron(random.random((100, 4, 4)), np.ones((4, 4)))
    labels = np.arange(1400) % 100
    images = (patterns[labels] + random.normal(0, 0.05, (1400, 16, 16))).clip(0, 1)
    model = trained((images[:1200], labels[:1200]))
    table = uc.score(model, images[1200:])
    assert (table["label"] == labels[1200:].astype(str)).mean() > 0.9
    assert table["vacuity"].median() < 0.5
    assert all(len(geometry.factors) == 1 for geometry in model.calibration().geometries.values())


@pytest.mark.parametrize(("loss", "activation"), [("digamma", "softplus"), ("squared", "exp")])
def test_the_other_losses_learn_too(loss, activation):
    assert accuracy(trained(loss=loss, activation=activation, epochs=25)) > 0.9


def test_an_interrupted_run_resumes_to_the_very_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(optimise, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    data, recipe, stages = read_dataset(DATA), Recipe(epochs=4), []

    def interrupt(stage, done):
        if stage == "Training" and done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, recipe, TrainingRun(CPU, interrupt, tmp_path))
    resumed = train(data, recipe, TrainingRun(CPU, lambda s, _: stages.append(s), tmp_path))
    assert "Training, resumed after epoch 2" in stages
    assert resumed.digest == train(data, recipe, TrainingRun(CPU)).digest
    with pytest.warns(UserWarning, match="other data or options"):
        train(data, Recipe(epochs=1), TrainingRun(CPU, checkpoints=tmp_path))


def test_a_set_that_is_kept_on_disk_trains_to_the_same_weights(monkeypatch):
    expected = trained(epochs=1).digest
    monkeypatch.setattr(pictures, "IN_MEMORY_BYTES", 1000)
    assert trained(epochs=1).digest == expected


def test_the_first_stage_trains_the_head_alone():
    backbone, head = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)), nn.Linear(2, 2)
    start, unchanged = [w.clone() for w in backbone.state_dict().values()], []

    def watch(*_):
        unchanged.append(all(map(torch.equal, start, backbone.state_dict().values())))

    recipe = Recipe(head_epochs=2, epochs=1, learning_rate=0.1)
    batches = [(torch.eye(2), torch.eye(2))] * 2
    objective, run = partial(classification_loss, recipe=recipe), TrainingRun(CPU, watch)
    optimise.optimise(backbone, head, lambda: batches, 2, objective, recipe, run)
    assert unchanged == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"ood_weight": 1e4, "activation": "softplus", "kl_weight": 100, "epochs": 8},
            "Evidence has collapsed",
        ),
        ({"kl_weight": 5, "blend_share": 0, "epochs": 30}, "Dissonance has vanished"),
    ],
)
def test_an_unhealthy_model_is_reported_and_the_card_keeps_the_warning(options, message):
    with pytest.warns(UserWarning, match=message):
        model = trained(**options)
    assert message in model.spec.provenance.warnings[0]


def test_a_nan_loss_gets_a_clear_error():
    with pytest.raises(uc.InputError, match=r"NaN.*learning rate"):
        trained(learning_rate=1e30, epochs=3)


def test_a_tiny_set_trains_but_cannot_judge_familiarity():
    with pytest.warns(UserWarning, match="cannot judge"):
        model = trained(shapes(5), epochs=30)
    result = uc.explain(model, NEW_IMAGES[0])
    assert np.isnan(result.latent.p_value)
    assert not result.latent.unfamiliar


@pytest.mark.parametrize(
    "arch", ["resnet18-small", "torchvision/squeezenet1_1", "timm/test_resnet"]
)
def test_other_architectures_train_and_load_again(arch, tmp_path):
    model = trained(shapes(6), arch=arch, pretrained=False, size=32, epochs=1)
    model.save(tmp_path / "model")
    again = uc.load_model(tmp_path / "model", device="cpu")
    pd.testing.assert_frame_equal(*(uc.score(each, NEW_IMAGES[:3]) for each in (again, model)))


def test_a_hub_backbone_is_named_and_not_stored(hub_weights, tmp_path):
    model = trained(shapes(20), arch="timm/resnet18.a1_in1k", frozen=True, size=32)
    model.save(tmp_path / "model")
    assert (tmp_path / "model" / "weights.safetensors").stat().st_size < 500_000
    assert accuracy(uc.load_model(tmp_path / "model")) > 0.85


def test_a_failed_download_trains_no_other_network(monkeypatch):
    def offline(*_):
        raise uc.InputError("The hub cannot be reached.")

    monkeypatch.setattr(hub, "file", offline)
    colour = DATA[0][..., None] * np.uint8([1, 0, 1]), DATA[1]
    with pytest.raises(uc.InputError, match=r"cannot be reached.*--no-pretrained"):
        trained(colour, epochs=1)
    assert trained(colour, epochs=1, pretrained=False).spec.architecture.name == "lenet"


@pytest.mark.parametrize(
    "save", [save_file, lambda state, path: torch.save({"state_dict": state}, path)]
)
def test_a_users_own_weights_are_frozen_as_they_are(tmp_path, save):
    own = torchvision.models.shufflenet_v2_x0_5(num_classes=3)
    save(own.state_dict(), tmp_path / "weights")
    model = trained(
        shapes(6), tmp_path / "weights", arch="shufflenet_v2_x0_5", frozen=True, size=32, epochs=1
    )
    assert torch.equal(model.network.backbone.body.conv1[0].weight, own.conv1[0].weight)
    assert "3 shared classes" in model.spec.measures[-1].on


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (nn.Linear(1, 1), "more than tensors"),
        ({"other.weight": torch.ones(1)}, "does not fit"),
        ({"fc.weight": torch.tensor([torch.nan])}, "NaN"),
        ([1, 2], "not a state dict"),
    ],
)
def test_bad_weights_are_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "weights.pt")
    with pytest.raises(uc.InputError, match=message):
        trained(
            shapes(6), tmp_path / "weights.pt", arch="torchvision/shufflenet_v2_x0_5", frozen=True
        )


def classifier():
    return nn.Sequential(
        nn.Conv2d(1, 8, 5), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 3)
    )


@pytest.fixture(scope="module")
def ordinary():
    """A softmax classifier, as a user would have one."""
    torch.manual_seed(0)
    network, x = classifier(), torch.tensor(DATA[0])[:, None] / 255
    y, optimiser = torch.arange(len(x)) % 3, torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(80):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimiser.step()
    return network


def test_adapt_agrees_with_the_original_and_leaves_it_alone(ordinary, tmp_path):
    before, state = str(ordinary), torch.get_rng_state()
    model = uc.adapt(ordinary, DATA)
    assert (str(ordinary), ordinary.training) == (before, True)
    assert torch.equal(torch.get_rng_state(), state)
    assert accuracy(model) > 0.95
    assert figure(model, "Agreement") > 0.95
    model.save(tmp_path / "model")
    with pytest.raises(uc.InputError, match="--model-factory"):
        uc.load_model(tmp_path / "model")
    with pytest.raises(uc.InputError, match="factory that the bundle was made with"):
        uc.load_model(tmp_path / "model", factory=lambda: classifier()[:1])
    assert uc.load_model(tmp_path / "model", factory=classifier).digest == model.digest


def test_agreement_is_low_when_the_original_means_other_classes(ordinary):
    swapped = np.array([{"bar": "box", "box": "post", "post": "bar"}[name] for name in DATA[1]])
    assert figure(uc.adapt(ordinary, (DATA[0], swapped), epochs=10), "Agreement") < 0.1


@pytest.mark.parametrize("ends_in_evidence", [False, True])
def test_wrap_keeps_the_networks_own_evidence(ordinary, ends_in_evidence):
    network = nn.Sequential(ordinary, nn.Softplus()) if ends_in_evidence else ordinary
    model = uc.wrap(network, DATA, activation=None if ends_in_evidence else "softplus")
    expected = nn.functional.softplus(ordinary(torch.tensor(NEW_IMAGES[:1, None]) / 255))[0]
    assert uc.explain(model, NEW_IMAGES[0], "ig").opinion.evidence == pytest.approx(
        expected.tolist(), abs=1e-4
    )
    assert uc.explain(model, np.ones((16, 16))).latent.unfamiliar


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["bar", "box"]}, "3 outputs"),
        ({"classes": ["a", "b", "c"]}, "do not match"),
        ({"mean": (0, 0, 0), "std": (1, 1, 1)}, "cannot take a 3 x 16 x 16"),
        ({"activation": "tanh"}, "softplus"),
    ],
)
def test_wrap_refuses_what_does_not_fit(ordinary, options, message):
    with pytest.raises(uc.InputError, match=message):
        uc.wrap(ordinary, DATA, **options)
