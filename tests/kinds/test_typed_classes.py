"""Classes typed as text, with the real SigLIP."""

import pytest

import uncertainty_core as uc
from tests.conftest import fetch_or_skip
from tests.helpers import SAMPLES
from tests.pages.driver import opened
from uncertainty_core.cli.options import offered
from uncertainty_core.server.catalogue import Catalogue
from uncertainty_core.server.jobs import SERVER

pytestmark = [
    pytest.mark.hub,
    pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning"),
]
NAME, WORDS = "google/siglip-base-patch16-224", ["a cat", "a cup of coffee"]


@pytest.fixture(scope="module")
def model():
    fetch_or_skip(NAME)
    return uc.load_model(NAME, "cpu", classes=WORDS)


def test_what_is_none_of_the_classes_is_vacuous(model):
    table = uc.score(model, [SAMPLES / f"{x}.png" for x in ("cat", "coffee", "rocket")])
    assert table["label"][:2].tolist() == WORDS
    assert table["vacuity"][:2].max() < 0.2 < 0.9 < table["vacuity"][2]


def test_each_class_is_mapped_on_its_thing(model):
    cat, cup = uc.explain(model, SAMPLES / "cat-and-coffee.png").maps.by_class.items()
    maps, half = dict([cat, cup]), cat[1].shape[1] // 2
    assert maps[0][:, :half].mean() > 3 * maps[0][:, half:].mean()
    assert maps[1][:, half:].mean() > 3 * maps[1][:, :half].mean()


def test_new_words_share_the_image_tower_and_leave_the_old_model_alone(model):
    other = uc.load_model(NAME, "cpu", classes=["a rocket", "a dog"])
    assert other.network.backbone is model.network.backbone
    assert [uc.score(x, [SAMPLES / "rocket.png"])["vacuity"][0] > 0.5 for x in (model, other)] == [
        True,
        False,
    ]
    with pytest.raises(uc.InputError, match="different classes"):
        uc.load_model(NAME, classes=["a cat", "A cat"])


def test_a_figure_archive_keeps_the_words(model, tmp_path, run):
    other = uc.load_model(NAME, "cpu", classes=["a rocket, white", "a dog"])
    uc.explain(other, SAMPLES / "rocket.png").export(tmp_path / "figure.zip")
    code, out, _ = run("reproduce", tmp_path / "figure.zip", "--model", NAME)
    assert (code, "equal the stored ones" in out) == (0, True)


def test_a_visitor_types_classes_into_explore(model, monkeypatch):
    monkeypatch.setattr(SERVER, "catalogue", Catalogue())
    SERVER.catalogue.offer(offered([NAME]), [], None)
    app = opened("explore", sample="rocket")
    assert "rocket" not in app.header[0].value
    assert not app.sidebar.text_input[0].set_value("a dog, a rocket").run().exception
    assert "a rocket" in app.header[0].value
    assert "dog" not in str(app.query_params)
    assert "different classes" in app.sidebar.text_input[0].set_value("a dog").run().error[0].value
