"""No road out of Doubtmap shows a name that is burned in beside a head."""

import io
import json
import zipfile

import numpy as np
import pypdf
import pytest
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES
from tests.inputs.test_anatomy import HEAD, ink
from tests.scans import dicom, series, zipped
from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.redaction import redacted
from uncertainty_core.figures.storage.archive import read_archive
from uncertainty_core.inputs.image import to_bytes

PIXELS = to_bytes(np.where(ink("DOE", "JO", at=(26, 42)), 1, HEAD))
SCAN, DECLARED = dicom(PIXELS), dicom(PIXELS, BurnedInAnnotation="YES")


@pytest.fixture(scope="module")
def glioma():
    return uc.load_model("glioma")


@pytest.fixture(scope="module")
def result(glioma):
    return uc.explain(glioma, SCAN, "fullgrad")


@pytest.fixture(scope="module")
def declared(glioma):
    return uc.explain(glioma, DECLARED, "fullgrad")


def corner(array):
    """Of a picture that is cropped to the head or not: it holds part of the name, and no head."""
    height, width = array.shape[:2]
    return array[: height * 13 // 100, : width * 15 // 100]


def is_flat(array):
    return np.ptp(corner(array), axis=(0, 1)).max() < 1e-6


def pictures(figure):
    drawn = (np.asarray(each.get_array()) for each in figure.findobj(AxesImage))
    return [each for each in drawn if len(each) > 1]  # the rest are colour bars


def panels(blocks):
    return [panel for block in blocks if isinstance(block, Row) for panel in block.panels]


def member(path, name):
    return io.BytesIO(zipfile.ZipFile(path).read(name))


ROADS = {
    "result": lambda model: uc.explain(model, SCAN, "fullgrad"),
    "local": lambda model: uc.explain(model, SCAN, "local"),
    "grid": lambda model: uc.grid([uc.explain(model, SCAN, "fullgrad")]),
    "original": lambda model: uc.grid([uc.explain(model, SCAN)], "input", original=True),
    "noise": lambda model: uc.sweep(model, SCAN, "noise", span=(0.1, 0.3), frames=2),
    "blend": lambda model: uc.sweep(model, SAMPLES / "cat.png", "blend", frames=2, other=SCAN),
    "regions": lambda model: uc.region_map(model, SCAN),
    "inversion": lambda model: uc.invert_features(model, SCAN, steps=1, views=1),
}


@pytest.mark.parametrize("road", ROADS)
def test_no_figure_shows_the_name(glioma, road):
    made = ROADS[road](glioma)
    assert not all(is_flat(each.image) for each in panels(made._result_figure().blocks))
    shown = pictures(made.figure())
    assert all(map(is_flat, shown))
    assert np.ptp(shown[0]) > 0.3


def test_a_model_of_photos_is_no_way_round_and_a_photo_is_not_cut():
    model = uc.load_model("imagenette")
    scan, photo = uc.explain(model, SCAN), uc.explain(model, PIXELS)
    first, second = pictures(uc.grid([scan, photo], maps="input").figure())
    assert (is_flat(first), is_flat(second)) == (True, False)
    for original in (False, True):
        plot = scan.plot("input", Figure().add_subplot(), original=original)
        assert is_flat(np.asarray(plot.get_array()))


def test_the_mask_turns_with_the_frames_of_a_film(glioma):
    sweep = uc.sweep(glioma, SCAN, span=(0, 180), frames=2)._result_figure()
    first, last = (panels(frame)[0].image for frame in redacted(sweep).film)
    assert is_flat(first)
    np.testing.assert_allclose(last, first[::-1, ::-1], atol=1e-5)


def test_saved_pixels_and_attributions_are_cut_and_the_result_is_not(result, tmp_path):
    result.save(tmp_path)
    result.export(tmp_path / "a.npz")
    saved, middle = np.load(tmp_path / "arrays.npz"), np.s_[30:100, 25:70]
    whole = {"input": result.image.pixels, "belief": result.maps.belief}
    for name, values in whole.items():
        assert (is_flat(values), is_flat(saved[name])) == (False, True)
        assert np.array_equal(saved[name][middle], values[middle])
    assert all(map(is_flat, np.load(tmp_path / "a.npz")["class_maps"]))
    result.save(tmp_path, include_input=True)
    assert all(np.array_equal(np.load(tmp_path / "arrays.npz")[k], x) for k, x in whole.items())


def test_declared_text_withholds_the_picture_unless_it_is_asked_for(result, declared, tmp_path):
    assert np.array_equal(declared.maps.belief, result.maps.belief)
    with pytest.warns(DoubtmapWarning, match="include_input=True"):
        assert not any(each.any() for each in pictures(declared.figure()))
    with pytest.warns(DoubtmapWarning, match="include_input=True"):
        declared.save(tmp_path)
    saved = np.load(tmp_path / "arrays.npz")
    assert "input" not in saved
    assert json.loads((tmp_path / "manifest.json").read_text())["input"]["pixels"] == "withheld"
    blurred, fine = (
        np.diff(x[30:100, 25:70], 2).std() for x in (saved["belief"], result.maps.belief)
    )
    assert blurred < fine / 3
    asked = pictures(declared.figure(include_input=True))
    assert all(map(np.array_equal, asked, pictures(result.figure())))


def test_a_zip_that_withholds_its_input_shows_it_nowhere(result, mnist, seven, tmp_path):
    for made, choice in ((result, None), (uc.explain(mnist, seven), False)):
        made.export(tmp_path / "a.zip", include_input=choice)
        archive = read_archive(tmp_path / "a.zip")
        assert archive.inputs == [None]
        assert not any(each.image.any() for each in panels(archive.blocks))
        page = pypdf.PdfReader(member(tmp_path / "a.zip", "figure.pdf")).pages[0]
        assert "Withheld" in page.extract_text()


@pytest.mark.parametrize("included", [None, True])
def test_a_reproduced_scan_is_equal_and_cut(run, mnist, tmp_path, included):
    (tmp_path / "scan.dcm").write_bytes(SCAN)
    made = uc.explain(mnist, SCAN, "fullgrad", fit="resize")
    made.export(tmp_path / "a.zip", include_input=included)
    flags = "--input", tmp_path / "scan.dcm", "--format", "svg", "--out", tmp_path
    assert "arrays equal" in run("reproduce", tmp_path / "a.zip", *flags)[1]
    assert "cut to the anatomy" in (tmp_path / "figure.svg").read_text()


def test_a_frozen_archive_of_a_scan_is_computed_anew_and_cut(run, tmp_path):
    model = "--model", FIXTURES / "bundle-v3", "--model-factory", "tests.helpers:pooled_network"
    code, out, _ = run(
        "reproduce", FIXTURES / "figure-v3.zip", "--out", tmp_path, "--format", "svg", *model
    )
    assert (code, out.startswith("Computed anew")) == (0, True)
    assert "cut to the anatomy" in (tmp_path / "figure.svg").read_text()


@pytest.mark.filterwarnings("ignore:No answer")
@pytest.mark.parametrize("name", ["glioma", "imagenette"])
def test_a_report_is_cut_and_shows_declared_text_only_if_asked(name, tmp_path):
    ras = np.stack([PIXELS[::-1, ::-1].T] * 4, axis=2)
    volume = uc.read_volume(zipped(series(ras, BurnedInAnnotation="YES")))
    assert volume.slices[0].burned_in
    scan = uc.explain_volume(uc.load_model(name), volume)
    assert not pictures(scan.figure())
    shown = pictures(scan.figure(include_input=True))
    assert np.ptp(shown[0]) > 0.3
    assert is_flat(shown[0])
    if name == "imagenette":
        assert all(map(is_flat, shown))
        scan.export(tmp_path / "a.npz")
        stored = np.load(tmp_path / "a.npz")["vacuity"][0]
        assert (is_flat(scan.maps["vacuity"][0]), is_flat(stored)) == (False, True)
