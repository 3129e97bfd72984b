"""Every format, opened as its reader would open it."""

import io
import re
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pandas as pd
import PIL.Image
import pypdf
import pytest
from matplotlib.text import Text

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.figures.storage.tables import to_latex

AWKWARD = "$a_1$ <b>é"
WIDTHS = {"one-column": 3.35, "two-columns": 7, "slide": 40 / 3}


@pytest.fixture(scope="module")
def results(mnist, torn):
    return {
        "maps": uc.explain(mnist, torn),
        "sweep": uc.sweep(mnist, torn, frames=7),
        "deletion": uc.deletion_curves(mnist, torn),
        "latent": uc.latent_view(mnist, SAMPLES / "sneaker.png"),
        "inversion": uc.invert_features(mnist, torn, steps=5),
        "regions": uc.region_map(mnist, torn),
    }


@pytest.mark.parametrize("size", WIDTHS)
@pytest.mark.parametrize("name", ["maps", "sweep", "deletion", "latent", "inversion", "regions"])
def test_type_is_at_least_seven_points_and_on_the_page(results, name, size):
    figure = results[name].figure(size=size)
    figure.draw_without_rendering()
    assert figure.get_figwidth() == pytest.approx(WIDTHS[size])
    assert size != "slide" or figure.get_figheight() == 7.5
    written = [text for axes in figure.axes for text in axes.texts]
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    page = figure.bbox.padded(1)
    for text in written:
        box = text.get_window_extent()
        assert page.contains(*box.min), text
        assert page.contains(*box.max), text


def test_names_come_out_as_typed_in_editable_truetype_text(mnist, torn, tmp_path):
    classes = tuple(f"{AWKWARD}{digit}" for digit in range(10))
    result = uc.explain(
        replace(mnist, spec=mnist.spec.model_copy(update={"classes": classes})), torn
    )
    for kind in ("pdf", "svg"):
        result.export(tmp_path / f"figure.{kind}", size="two-columns")
    (page,) = pypdf.PdfReader(tmp_path / "figure.pdf").pages
    fonts = [font.get_object() for font in page["/Resources"]["/Font"].values()]
    assert {font["/DescendantFonts"][0]["/Subtype"] for font in fonts} == {"/CIDFontType2"}
    assert "/DCTDecode" not in (tmp_path / "figure.pdf").read_text("latin-1")
    for text in (
        page.extract_text(),
        " ".join(ET.parse(tmp_path / "figure.svg").getroot().itertext()),
    ):
        assert AWKWARD in text
        assert "(a) Input" in text


def test_a_png_has_the_chosen_resolution_and_keeps_square_pixels(results, torn, tmp_path):
    results["maps"].export(tmp_path / "a.PNG", size="two-columns", dpi=400, theme="dark")
    picture = PIL.Image.open(tmp_path / "a.PNG")
    assert (picture.width, round(picture.info["dpi"][0])) == (2800, 400)
    assert max(picture.getpixel((0, 0))[:3]) < 40
    greys = np.unique(np.asarray(picture.convert("L"))[250:700, 50:600])
    assert 20 < len(greys) <= len(np.unique(torn.pixels))  # blurring would make new ones


def test_a_sweep_as_animation_numbers_and_maps(results, tmp_path):
    sweep = results["sweep"]
    for kind in ("gif", "csv", "npz"):
        sweep.export(tmp_path / f"sweep.{kind}")
    assert PIL.Image.open(tmp_path / "sweep.gif").n_frames == 7
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "sweep.csv")["vacuity"], sweep.table["vacuity"]
    )
    np.testing.assert_array_equal(np.load(tmp_path / "sweep.npz")["belief"], sweep.arrays["belief"])
    sweep.export(tmp_path / "points.csv", table="charts")
    points = pd.read_csv(tmp_path / "points.csv").query("series == 'Vacuity'")
    np.testing.assert_allclose(points["y"], sweep.table["vacuity"])


def test_latex_escapes_what_would_be_markup():
    text = to_latex(pd.DataFrame({"a_b": ["50% & $x$ <b>", None], "Δ": [-0.25, 1]})).decode()
    assert r"a\_b & $\Delta$ \\" in text
    assert r"50\% \& \$x\$ \textless{}b\textgreater{} & $-0.250$ \\" in text
    assert re.search(r"^-- & ", text, re.MULTILINE)


def test_a_result_shows_itself_in_a_notebook(results):
    assert PIL.Image.open(io.BytesIO(results["deletion"]._repr_png_())).width == 1000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.gif", {}, "Choose .png"),
        ("a.csv", {"table": "x"}, "Choose scores"),
        ("a.png", {"size": "poster"}, "two-columns"),
        ("a.png", {"dpi": 5}, "dpi"),
    ],
)
def test_a_bad_export_names_the_choices_and_writes_nothing(
    results, tmp_path, name, options, message
):
    with pytest.raises(uc.InputError, match=message):
        results["maps"].export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
