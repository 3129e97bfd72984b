"""Several labels for each image."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import uncertainty_core as uc
from uncertainty_core.evidence.multilabel import Sigmoid

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")
FORM = {"size": 32, "classes": ["red", "green", "blue"]}
BOTH = np.zeros((32, 32, 3), "f4")
BOTH[:, :16, 0] = BOTH[:, 16:, 1] = 1
FAINT = 0.15 * BOTH


def colours(*last):
    """A label is present if its channel is bright."""
    pooled = nn.Conv2d(3, 3, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*pooled, nn.Linear(3, 3), *last)
    network[0].weight.data, network[0].bias.data = torch.eye(3)[..., None, None], torch.zeros(3)
    network[4].weight.data, network[4].bias.data = 24 * torch.eye(3), torch.full([3], -6.0)
    return network


@pytest.fixture(scope="module")
def model():
    return uc.wrap(colours(), output="multilabel", **FORM)


@given(st.lists(st.floats(-25, 25), min_size=2, max_size=5))
def test_a_labels_probability_is_its_sigmoid_and_bounds_its_belief(logits):
    readout, scores = Sigmoid(), torch.tensor([logits]).double()
    (found,) = readout.opinions(readout.evidence(scores))
    np.testing.assert_allclose(found.probability, scores.sigmoid()[0], atol=1e-9)
    assert (found.belief <= found.probability + 1e-12).all()


@pytest.mark.parametrize(("last", "output"), [([], "multilabel"), ([nn.Sigmoid()], None)])
def test_two_sure_labels_are_no_rivals_and_a_faint_one_is_not_believed(last, output):
    model = uc.wrap(colours(*last), output=output, **FORM)
    table = uc.score(model, [BOTH, FAINT], by_class=True)
    assert table.loc[0, ["probability_red", "probability_green"]].min() > 0.99
    assert (table["dissonance"][0] < 0.02, table["belief"][1] < 0.05) == (True, True)
    assert uc.explain(model, BOTH).verdict == "The model sees “red” and “green”."
    assert uc.explain(model, FAINT).verdict == "The model sees none of its labels."


@pytest.mark.parametrize("method", ["local", "ig", "gradcam"])
def test_each_label_has_its_own_map(model, method):
    red, green = (uc.explain(model, BOTH, method, target=x).maps.belief for x in ("red", "green"))
    assert min(red[16, 3], green[16, 28]) > 0.8
    assert max(red[16, 28], green[16, 3]) < 0.2


def test_it_is_calibrated_saved_and_experimented_on(tmp_path):
    ordinary = (
        np.random.default_rng(0).random((60, 32, 32, 3), "f4")
        ** np.linspace(0.3, 4, 60, dtype="f4")[:, None, None, None]
    )
    uc.wrap(colours(), ordinary, output="multilabel", **FORM).save(tmp_path / "own")
    model = uc.load_model(tmp_path / "own", factory=colours)
    result = uc.explain(model, BOTH)
    assert (result.latent.unfamiliar, result.opinion.probability[:2].min() > 0.99) == (True, True)
    for each in (uc.sweep, uc.deletion_curves, uc.latent_view, uc.region_map):
        each(model, BOTH).export(tmp_path / "figure.png", dpi=50)
    with pytest.raises(uc.InputError, match="one class for each image"):
        uc.audit(model, ordinary)


@pytest.mark.parametrize("problem", ["multi_label_classification", "regression"])
def test_a_hub_models_problem_type_is_heeded(on_hub, problem):
    import transformers

    tiny = {"image_size": 32, "patch_size": 8, "hidden_size": 16, "intermediate_size": 16}
    tiny |= {"num_hidden_layers": 1, "num_attention_heads": 2, "id2label": dict(enumerate("abc"))}
    network = transformers.ViTForImageClassification(
        transformers.ViTConfig(problem_type=problem, **tiny)
    )
    network.classifier.bias.data = torch.tensor([-4.0, -9, -9])
    network.save_pretrained(on_hub.folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(on_hub.folder)
    if problem == "regression":
        with pytest.raises(uc.InputError, match="regression head"):
            uc.load_model("maker/tiny")
    else:
        assert uc.explain(uc.load_model("maker/tiny"), BOTH).opinion.belief.max() < 0.05
