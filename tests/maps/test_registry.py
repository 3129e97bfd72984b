"""A map is one entry, which everything that shows maps finds."""

import numpy as np
import pypdf
import pytest

import uncertainty_core as uc
from pages.parts.glossary import glossary
from tests.helpers import SAMPLES
from tests.pages.driver import opened
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.protocol import MapKind, MapLegend, Quantity


@pytest.fixture
def echo(monkeypatch):
    kind = MapKind(
        "echo",
        Quantity("Echo", "the belief map, mirrored", "#123456", hue=100),
        "It has no use.",
        lambda given: given.by_class[given.focus.target][:, ::-1].copy(),
        lambda _: MapLegend("mirrored", "Left is right."),
    )
    monkeypatch.setitem(MAPS, "echo", kind)


def test_a_new_map_reaches_the_library_the_command_line_and_their_exports(
    echo, mnist, seven, run, tmp_path
):
    result = uc.explain(mnist, seven, maps=["echo"])
    np.testing.assert_array_equal(result.maps.echo, result.maps["belief"][:, ::-1])
    flags = "--map", "echo", "--out", tmp_path, "--format", "pdf", "--format", "zip"
    assert run("explain", SAMPLES / "digit-7.png", "--model", "mnist", *flags)[0] == 0
    assert "Left is right" in pypdf.PdfReader(next(tmp_path.glob("*.pdf"))).pages[0].extract_text()
    assert "equal the stored" in run("reproduce", next(tmp_path.glob("*.zip")))[1]
    assert glossary()["Echo map"] == "It has no use."


@pytest.mark.parametrize("page", ["explore", "compare", "sweeps"])
def test_a_new_map_is_drawn_from_a_link(echo, page):
    app = opened(page, maps="echo", frames="3")
    assert not app.error
    kinds = "bidi_component", "plotly_chart", "html"
    assert "Echo" in " ".join(str(each.proto) for kind in kinds for each in app.get(kind))


def test_the_conflict_map_is_the_same_by_every_route(mnist, torn):
    result = uc.explain(mnist, torn, "gradcam", maps=["conflict"])
    np.testing.assert_array_equal(result.maps["conflict"], uc.conflict_map(mnist, torn))
    assert list(result.maps) == ["belief", "vacuity", "dissonance", "conflict"]


def test_a_map_that_was_not_asked_for_says_how_to_get_it(mnist, seven):
    maps = uc.explain(mnist, seven).maps
    with pytest.raises(AttributeError, match=r'maps=\["contrast"\]'):
        _ = maps.contrast
    with pytest.raises(KeyError, match="has belief, vacuity, dissonance"):
        maps["saliency"]


def test_the_drivers_map_finds_a_patch_of_noise(mnist, seven):
    pixels = seven.pixels.copy()
    pixels[:7, :7] = np.random.default_rng(0).random((7, 7))
    drivers = uc.explain(mnist, pixels, "ig", maps=["drivers"]).maps["drivers"]
    assert max(np.unravel_index(drivers.argmax(), drivers.shape)) < 7
