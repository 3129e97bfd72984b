"""The brightness of pictures of more than 8 bits."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import uncertainty_core as uc
from tests.helpers import encode, shapes
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.recalibrate import recalibrate


def tiff(samples):
    tifffile.imwrite(file := io.BytesIO(), samples)
    return file.getvalue()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_lone_picture_fills_the_range_of_its_depth(bits):
    ramp = np.linspace(0, 2**bits - 1, 64 * 64).reshape(64, 64).astype("u2")
    np.testing.assert_allclose(uc.read_image(encode(ramp)).pixels, ramp / (2**bits - 1), atol=1e-6)


@given(
    st.sampled_from([200, 255, 256, 1000, 1030, 3500, 4095, 4097, 4200, 16390, 60000]),
    st.sampled_from([0, 256, 1024, 4096, 16384, 65535]),
    st.tuples(st.integers(0, 63), st.integers(0, 63)),
)
def test_one_pixel_hardly_changes_the_others(top, hot, place):
    samples = np.random.default_rng(0).integers(0, top + 1, (64, 64)).astype("u2")
    before = uc.read_image(encode(samples)).pixels.mean()
    samples[place] = hot
    assert uc.read_image(encode(samples)).pixels.mean() == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize(
    ("low", "high", "odd"), [(0, 1, 1.5), (0, 1, 900), (0, 3000, -1), (-3, 3, 1e6), (-3, 3, -1e6)]
)
def test_nor_does_one_float(low, high, odd):
    samples = np.random.default_rng(0).uniform(low, high, (64, 64)).astype("f4")
    before = uc.read_image(tiff(samples)).pixels.mean()
    samples[5, 5] = odd
    assert uc.read_image(tiff(samples)).pixels.mean() == pytest.approx(before, rel=0.01)


def test_a_small_bright_thing_is_no_hot_pixel():
    samples = np.full((512, 512), 100, "u2")
    samples[7:9, 7:9] = 3000
    assert uc.read_image(encode(samples)).pixels.max() == pytest.approx(3000 / 4095)


def test_a_model_keeps_its_data_sets_one_scale(run, tmp_path):
    """The classes differ in brightness alone, by the factor between two depths."""
    for number, pixels in enumerate(shapes(30)[0]):
        for label, gain in (("dim", 4), ("bright", 16)):
            (tmp_path / "cells" / label).mkdir(parents=True, exist_ok=True)
            content = encode(pixels.astype("u2") * gain)
            (tmp_path / "cells" / label / f"{number}.png").write_bytes(content)
    assert run("train", tmp_path / "cells", "--out", tmp_path / "model", "--epochs", 15)[0] == 0
    model, new = uc.load_model(tmp_path / "model"), shapes(3, seed=1)[0].astype("u2")
    for label, gain in (("dim", 4), ("bright", 16)):
        assert set(uc.score(model, [encode(each * gain) for each in new]).label) == {label}
        seen = uc.explain(model, new[0] * gain).image.pixels
        np.testing.assert_allclose(seen, new[0] * gain / 4095, atol=1e-6)
    for ordinary in (new[0].astype("u1"), new[0] / 255):
        np.testing.assert_allclose(
            uc.explain(model, ordinary).image.pixels, new[0] / 255, atol=1e-6
        )


@pytest.mark.filterwarnings("ignore:.*(held out for calibration|no ordinary images)")
def test_a_wrapped_network_keeps_it_too():
    images = shapes(15)[0].astype("u2") * np.tile(np.uint16([2, 60, 60]), 15)[:, None, None]
    network = nn.Sequential(nn.Conv2d(1, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model = uc.wrap(network, list(images), output="logits", mean=0.0, std=1.0)
    np.testing.assert_allclose(model.preprocess(images[0])[0, 0], images[0] / 16383, atol=1e-6)
    later = recalibrate(uc.wrap(network, output="logits", size=16), read_dataset(list(images)))
    assert later.spec.preprocessing.levels == (0, 16383)
