"""Every page with every kind of bundled model, and with every method, without a browser."""

from dataclasses import replace

import numpy as np
import pytest

from tests.pages.driver import opened
from uncertainty_core import hub
from uncertainty_core.analysis import deletion, inversion, map_inputs, regions
from uncertainty_core.attribution import METHODS
from uncertainty_core.figures.content import deletions
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.server.cache import cache_of, model_cache
from uncertainty_core.server.jobs import SERVER

MODELS = ["mnist", "cifar10", "alzheimer", "glioma", "imagenette"]  # svhn is built as cifar10 is
PAGES = {"explore": {}, "what_if": {}, "deletion": {}, "sweeps": {"frames": "3"}}


@pytest.fixture(autouse=True)
def brief(monkeypatch, hub_weights):
    """The same code, sooner: two steps, samples or regions wherever there are many."""
    job = map_inputs.AttributionJob
    monkeypatch.setattr(
        map_inputs, "AttributionJob", lambda *a: replace(job(*a), steps=2, samples=2)
    )
    monkeypatch.setattr(inversion, "STEPS", (2, 2))
    for module in (deletion, deletions):
        monkeypatch.setattr(module, "SHARES", np.linspace(0, 1, 3))
    monkeypatch.setattr(regions, "superpixels", lambda x: np.tri(*x.shape[:2], dtype=np.int64))
    monkeypatch.setattr(SERVER, "results", cache_of(2**28))  # so that no other test gets these


def check(app, model):
    assert not app.error, [each.value for each in app.error]
    assert app.header[0].value
    notices = " ".join(each.value for each in app.markdown)
    assert ("not for diagnosis" in notices) == (model in ("alzheimer", "glioma"))


@pytest.mark.parametrize("model", MODELS)
def test_every_page_and_method(model):
    """Explore takes every method. On the other pages, each model takes a different one."""
    for number, (page, link) in enumerate(PAGES.items()):
        own = list(METHODS)[(number + MODELS.index(model)) % len(METHODS)]
        for method in METHODS if page == "explore" else [own]:
            app = opened(page, model=model, method=method, **link)
            check(app, model)
            lacks_it = method == "local" and not SERVER.catalogue.model(model).has_local_opinions
            assert app.session_state["method"] == ("fullgrad" if lacks_it else method)
            assert app.get("plotly_chart") or any(
                "<figure>" in x.proto.body for x in app.get("html")
            )
    for page in ("compare", "regions", "latent", "dataset", "robustness"):
        check(opened(page, model=model), model)
    check(opened("latent", model=model, part="inversion"), model)


def test_every_page_with_a_thousand_classes_and_a_wide_photo(imagenet, monkeypatch):
    monkeypatch.setattr(Preprocessing, "size_for", lambda *_: (96, 192))
    pages = PAGES | {page: {} for page in ("regions", "latent", "dataset", "robustness")}
    for page, link in pages.items():
        app = opened(page, model="imagenet", sample="cat-and-coffee", **link)
        check(app, "imagenet")
    check(opened("explore", model="imagenet", method="fullgrad", maps="conflict"), "imagenet")


def test_every_page_and_method_with_a_segmentation_model(scenes, monkeypatch):
    monkeypatch.setattr(Preprocessing, "size_for", lambda *_: (84, 112))
    pages = PAGES | {page: {} for page in ("compare", "regions", "latent", "dataset", "robustness")}
    for page, link in pages.items():
        check(opened(page, model="scenes", sample="pagoda", **link), "scenes")
    for method in METHODS:
        check(opened("explore", model="scenes", method=method, versus="1", maps="doubt"), "scenes")
    check(opened("latent", model="scenes", part="inversion"), "scenes")
    check(opened("what_if", model="scenes", start="patch"), "scenes")


@pytest.mark.parametrize(
    ("page", "link"),
    [
        *(("models", {"card_model": name}) for name in SERVER.catalogue.models(None)),
        *((page, {}) for page in ("review", "regression", "status")),
    ],
)
def test_the_other_pages(page, link):
    app = opened(page, **link)
    assert not app.error
    assert app.header[0].value


def test_opening_a_page_downloads_nothing_until_the_visitor_agrees(monkeypatch, detr_weights):
    fetch, fetched = hub.fetch, []
    monkeypatch.setattr(hub, "is_cached", lambda _: bool(fetched))
    monkeypatch.setattr(hub, "fetch", lambda *a: fetched.append(a) or fetch(*a))
    monkeypatch.setattr(SERVER.catalogue, "loaded", model_cache())
    app = opened("detection")
    assert ("needs a download" in app.header[0].value, fetched) == (True, [])
    app.main.button[0].click().run()
    assert (len({each[0] for each in fetched}), len(app.error), len(app.header)) == (1, 0, 1)
    assert "download" not in app.header[0].value
