"""The pixels of an exported panel, read back from the file and compared with its map."""

import numpy as np
import PIL.Image
import pytest
from matplotlib import colormaps

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.figures.content.map_panels import main_panels
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.figures.content.sweeps import film_strip

LOOK = {"colours": "viridis", "opacity": 1, "size": "two-columns"}
pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")


def exported_panels(result, path):
    """Each panel of the file, by one sample in the middle of each of the map's pixels."""
    result.export(path, **LOOK)
    picture, figure = np.asarray(PIL.Image.open(path).convert("RGB")), result.figure(**LOOK)
    figure.draw_without_rendering()
    height, width = result.image.size
    panels = []
    for axes in figure.axes:
        if axes.images and axes.images[0].get_array().shape[:2] == (height, width):
            box = axes.get_position()
            rows = (1 - box.y1 + box.height * (np.arange(height) + 0.5) / height) * len(picture)
            columns = (box.x0 + box.width * (np.arange(width) + 0.5) / width) * picture.shape[1]
            panels.append(picture[np.ix_(rows.astype(int), columns.astype(int))] / 255)
    return panels


def values_of(panel, colours):
    """The place on the colour map, in [0, 1], of each pixel's colour."""
    steps = np.linspace(0, 1, 256)
    return steps[np.square(panel[..., None, :] - colours(steps)[:, :3]).sum(-1).argmin(-1)]


def test_each_panel_shows_its_map_on_its_scale(mnist, torn, tmp_path):
    names = ["vacuity", "contrast", "belief", "dissonance"]
    result = uc.explain(mnist, torn, "ig", maps=names)
    image, *panels = exported_panels(result, tmp_path / "figure.png")
    drawn, maps = dict(zip(names, panels, strict=False)), result.maps
    np.testing.assert_allclose(image[..., 0], torn.pixels, atol=0.01)
    expected = {
        "vacuity": maps.vacuity,
        "belief": maps.belief * result.opinion.belief.max(),
        "dissonance": maps.dissonance / 0.5,
    }
    for name, values in expected.items():
        assert np.ptp(values) > 0.2
        np.testing.assert_allclose(values_of(drawn[name], colormaps["viridis"]), values, atol=0.02)
    diverging = Style("viridis").colour_map(main_panels(result)["contrast"].quantity)
    np.testing.assert_allclose(
        2 * values_of(drawn["contrast"], diverging) - 1, maps.contrast, atol=0.04
    )


def test_a_local_map_is_drawn_as_it_is(tmp_path):
    result = uc.explain(uc.load_model("cifar10"), SAMPLES / "cat.png", "local", maps=["belief"])
    drawn = values_of(exported_panels(result, tmp_path / "figure.png")[1], colormaps["viridis"])
    assert np.ptp(result.maps.belief) > 0.2
    np.testing.assert_allclose(drawn, result.maps.belief, atol=0.02)


def test_a_sweeps_belief_map_fades_with_the_belief(mnist):
    sweep = uc.sweep(mnist, SAMPLES / "digit-9.png", span=(0, 90), frames=2)._result_figure().result
    beliefs = [frame.opinion.belief.max() for frame in sweep.frames]
    row = next(row for row in film_strip(sweep) if row.label == "Belief")
    assert beliefs[0] - beliefs[1] > 0.5
    assert [panel.values.max() for panel in row.panels] == pytest.approx(beliefs, abs=1e-5)
