"""What a rerun computes, without a browser."""

import re

import pytest

import uncertainty_core as uc
from pages.parts.glossary import texts
from tests.pages.driver import opened
from uncertainty_core import hub
from uncertainty_core.server.cache import model_cache
from uncertainty_core.server.jobs import SERVER


@pytest.mark.parametrize(
    ("page", "kind"), [("explore", "bidi_component"), ("compare", "plotly_chart")]
)
def test_display_controls_redraw_the_maps_without_a_model_pass(page, kind):
    app, passes = opened(page, sample="dress"), []
    edits = [
        lambda: app.session_state.__setitem__("opacity", 0.3),
        lambda: app.session_state.__setitem__("colours", "jet"),
        lambda: app.toggle(key="adjusted").set_value(True),
        lambda: app.toggle(key="stretch").set_value(True),
        lambda: app.slider(key="threshold").set_value(0.5),
    ]
    drawn = {str([each.proto for each in app.get(kind)])}
    with SERVER.catalogue.model("mnist").network.register_forward_hook(lambda *_: passes.append(1)):
        for edit in edits:
            edit()
            app.run()
            drawn.add(str([each.proto for each in app.get(kind)]))
    assert (len(drawn), passes) == (6, [])


def test_a_model_whose_backbone_cannot_be_fetched_says_so_and_the_rest_work(monkeypatch):
    def offline(*_):
        raise uc.InputError("The hub cannot be reached.")

    monkeypatch.setattr(hub, "fetch", offline)
    monkeypatch.setattr("uncertainty_core.server.jobs.SERVER.catalogue.loaded", model_cache())
    app = opened("explore")
    app.selectbox(key="model").set_value("imagenette").run()
    assert [error.value for error in app.error] == ["The hub cannot be reached."]
    app.selectbox(key="model").set_value("mnist").run()
    assert not app.error
    assert app.header


@pytest.mark.parametrize(
    ("page", "kind", "label", "value"),
    [
        ("deletion", "slider", "Pixels removed", 40),
        ("latent", "slider", "δ", 2.0),
        ("regions", "slider", "Region", 1),
    ],
)
def test_scrubbing_shows_something_new_without_a_model_pass(page, kind, label, value):
    app, passes = opened(page, sample="dress"), []
    before = [each.proto.body for each in app.get("html")]
    with SERVER.catalogue.model("mnist").network.register_forward_hook(lambda *_: passes.append(1)):
        next(x for x in getattr(app, kind) if x.label == label).set_value(value).run()
    assert not app.exception
    assert not passes
    assert [each.proto.body for each in app.get("html")] != before


@pytest.mark.parametrize("lesson", texts("lessons"))
def test_every_number_in_a_lesson_is_computed(lesson):
    words, app = texts("lessons")[lesson], opened("learn", lesson=lesson)
    assert not re.search(r"\d\.\d|\d%", re.sub("{.*?}", "", " ".join(words.values())))
    assert re.search(r"\d\.\d\d", " ".join(each.value for each in app.markdown))
    assert not app.error


def test_the_regions_card_keeps_to_the_whole_images_class(mnist, torn):
    regions = uc.region_map(mnist, torn)
    removed = regions.table.query("trial == 'removed'")
    row = removed.loc[removed["belief"].idxmin()]
    assert row["label"] != uc.explain(mnist, torn).label
    app = opened("regions", sample="ambiguous-1", region=str(row["region"]))
    card = next(x.proto.body for x in app.get("html") if 'class="scores"' in x.proto.body)
    assert re.findall(r"<td>([\d.]+)", card)[2] == f"{row['belief']:.2f}"


def test_the_deletion_headline_follows_the_chosen_map():
    assert opened("deletion", map="dissonance").header[0].value.startswith("The dissonance map")
