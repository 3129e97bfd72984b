"""Masks as people save them: each gives its outline, or is refused."""

import io

import matplotlib.image
import numpy as np
import PIL.Image
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import uncertainty_core as uc
from tests.helpers import encode
from tests.inputs.test_outlines import (
    COLUMNS,
    DISC,
    ROWS,
    SCAN,
    STUDY,
    assert_found,
    read,
    segmentation,
)
from tests.scans import nifti, saved, series, zipped
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.outlines.masks import outline_in
from uncertainty_core.inputs.outlines.read import read_picture_outline

HEAD = (ROWS - 24) ** 2 + (COLUMNS - 32) ** 2 < 23**2
BAND = ndimage.binary_dilation(DISC) & ~DISC
NOTHING, NOISE = DISC & False, np.random.default_rng(0).integers(30, 200, DISC.shape)
BALL = np.linalg.norm(np.indices((16, 32, 32)).T - (7, 14, 18), axis=-1).T < 5.5


def imsave(values, kind="png", **options):
    buffer = io.BytesIO()
    matplotlib.image.imsave(buffer, values, format=kind, **options)
    return buffer.getvalue()


def painted(inside, outside, mask=DISC, dtype=np.uint8):
    where = mask[..., None] if np.ndim(inside) else mask
    return np.where(where, inside, outside).astype(dtype)


def indexed(indices, palette, **options):
    picture = PIL.Image.fromarray(indices.astype(np.uint8))
    picture.putpalette([channel for n in range(256) for channel in palette.get(n, (9, 9, n))])
    return encode(picture, **options)


def outline(content):
    return read_picture_outline(File("mask", content))[0]


READ = {
    **{
        f"{colours} {kind}": imsave(DISC, kind, cmap=colours)
        for colours in ("viridis", "gray", "binary", "hot", "magma", "Reds")
        for kind in ("png", "jpeg")
    },
    "reversed": imsave(DISC, cmap="viridis_r"),
    "jet": imsave(DISC, cmap="jet"),
    "labels in colours": imsave(DISC * (1 + COLUMNS // 8)),
    "a masked array": imsave(np.ma.masked_equal(DISC, 0)),
    "one bit": encode(DISC),
    "black on white": encode(~DISC),
    "16 bits of 1": encode(painted(1, 0, dtype=np.uint16)),
    "16 bits of white": encode(painted(65535, 0, dtype=np.uint16)),
    "probabilities": encode(painted(0.92, 0.02, dtype=np.float32), "TIFF"),
    "ones divided by 255": encode(painted(1 / 255, 0, dtype=np.float32), "TIFF"),
    "a negative label": encode(np.where(HEAD, DISC, -1).astype(np.int32), "TIFF"),
    "black in alpha": encode(painted((0, 0, 0, 255), 0)),
    "white in alpha": encode(painted((255, 255, 255, 255), (255, 255, 255, 0))),
    "a scan with alpha": encode(np.dstack([NOISE, 255 * DISC]).astype(np.uint8)),
    "a hole in alpha": encode(painted((0, 0, 0, 0), (0, 0, 0, 255))),
    "a forgotten alpha": encode(painted((255, 0, 0, 0), 0)),
    "a palette": indexed(DISC, {0: (0, 0, 0), 1: (128, 0, 0)}),
    "a palette the other way": indexed(~DISC, {0: (255, 255, 255), 1: (0, 0, 0)}),
    "a black palette": indexed(DISC, {0: (0, 0, 0), 1: (0, 0, 0)}),
    "a transparent index": indexed(DISC, {0: (255, 0, 255), 1: (0, 0, 0)}, transparency=0),
    "thirds": encode((DISC * (1 + (ROWS + COLUMNS) % 3) * 85).astype(np.uint8)),
    "a dim JPEG": encode(painted(100, 0), "JPEG", quality=95),
    "lossy WebP": encode(painted(255, 0), "WEBP"),
    "lossless WebP": encode(painted(1, 0), "WEBP", lossless=True),
}
REFUSED = {
    "ignoring a band": (encode((DISC + 255 * BAND).astype(np.uint8)), "what to ignore"),
    "VOC": (indexed(DISC + 255 * BAND, {0: (0, 0, 0), 255: (224, 224, 192)}), "what to ignore"),
    "ignoring the air": (encode(np.uint8(np.where(HEAD, DISC, 255))), "unclear"),
    "ignoring all but the head": (encode(~HEAD), "unclear"),
    "a negative label in colours": (imsave(np.where(HEAD, DISC, -1)), "unclear"),
    "all but a corner": (encode(ROWS + COLUMNS > 5), "unclear"),
    "colours in a transparent air": (imsave(np.ma.masked_where(~HEAD, DISC)), "transparency"),
    "white": (encode(~NOTHING), "empty or full"),
    "yellow": (imsave(~NOTHING, vmin=0, vmax=1), "empty or full"),
    "ones as JPEG": (encode(painted(1, 0), "JPEG"), "so faint"),
    "an overlay": (encode(painted((255, 0, 0), (NOISE * HEAD)[..., None])), "many grey values"),
    "two labels as JPEG": (encode(painted(255, 90 * HEAD), "JPEG"), "many grey values"),
    "pages": (
        encode(DISC, "TIFF", save_all=True, append_images=[PIL.Image.fromarray(DISC)]),
        "2 pages",
    ),
}


@pytest.mark.parametrize("form", READ)
def test_a_picture_gives_its_outline(form):
    np.testing.assert_array_equal(outline(READ[form]), DISC)


@pytest.mark.parametrize("form", REFUSED)
def test_a_picture_that_could_mean_two_things_is_refused(form):
    content, cause = REFUSED[form]
    with pytest.raises(uc.InputError, match=cause):
        outline(content)


def test_empty_and_large_outlines_are_what_they_are():
    for empty in (NOTHING, painted((255, 255, 255, 0), 0, ~NOTHING)):
        assert not outline(encode(empty)).any()
    assert not outline(encode(np.float32(NOISE / 2000), "TIFF")).any()
    np.testing.assert_array_equal(outline(encode(HEAD)), HEAD)


def test_the_slices_of_a_stack_share_their_background():
    volume = uc.read_volume(nifti(SCAN))
    for colours in ("viridis", "binary"):
        slices = [imsave(each, cmap=colours) for each in volume.values > 4000]
        content = zipped({f"{number}.png": each for number, each in enumerate(slices)})
        assert_found(content, volume, "background is not black")


@given(
    shift=st.tuples(*[st.floats(-0.45, 0.45)] * 3),
    order=st.sampled_from([1, 3, 5]),
    form=st.sampled_from(
        [(1, "f4"), (2, "f4"), (255, "f4"), (255, "u1"), (255, "i2"), (65535, "u2")]
    ),
)
def test_an_interpolated_mask_is_cut_at_half_its_label(shift, order, form):
    label, dtype = form
    shares = ndimage.shift(BALL.astype("f4"), shift, order=order)
    stored = (shares.clip(0, 1) if dtype[0] == "u" else shares) * label
    mask, _ = outline_in((stored if dtype == "f4" else stored.round()).astype(dtype), "mask")
    clear = np.abs(shares - 0.5) > 0.01
    np.testing.assert_array_equal(mask[clear], shares[clear] > 0.5)


def test_a_blend_of_two_slices_is_no_label():
    box = np.zeros((6, *DISC.shape), np.uint8)
    box[1:4] = 255 * DISC
    np.testing.assert_array_equal(
        outline_in(ndimage.shift(box, (0.3, 0, 0), order=1), "m")[0], box > 0
    )


@pytest.mark.parametrize("ignored", [-1, -100, -1024])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_negative_label_is_outside(ignored, dtype):
    for lesion in (DISC, NOTHING):
        mask, _ = outline_in(np.where(HEAD, lesion, ignored).astype(dtype)[None], "mask")
        np.testing.assert_array_equal(mask[0], lesion)


def test_labels_that_a_slope_left_a_little_off_are_joined():
    labels = BALL * np.float32(3.996) + 1e-4
    labels[0, 5, 5] = 1.003
    mask, notes = outline_in(labels, "mask")
    assert (mask.sum(), notes) == (BALL.sum() + 1, ["The 2 labels were joined into one outline."])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.uint8(255 * DISC).view(np.int8), "only label of mask is -1"),
        (DISC - 1024, "negative values"),
        (9 - np.hypot(ROWS - 20, COLUMNS - 37), "negative values"),
        (DISC * (1 + COLUMNS % 2) / 255, "a few fractions"),
        (HEAD * NOISE / 25, "many grey values"),
        (HEAD * NOISE + 60000 * (ROWS == 20) * (COLUMNS == 30), "many grey values"),
        (HEAD * (900 + NOISE), "many grey values"),
    ],
    ids=[
        "a signed byte",
        "an intercept",
        "distances",
        "scaled labels",
        "a scan",
        "a hot voxel",
        "even tissue",
    ],
)
def test_values_that_are_no_plain_outline_are_refused(values, cause):
    with pytest.raises(uc.InputError, match=cause):
        outline_in(values[None], "mask")


def test_a_fractional_segmentation_of_ones_is_binary_and_one_of_a_faint_label_is_refused():
    files = series(SCAN, (1, 1, 3), **STUDY)
    volume = uc.read_volume(files.values())
    dataset = pydicom.dcmread(io.BytesIO(segmentation(files, "FRACTIONAL")))
    marked = np.frombuffer(dataset.PixelData, np.uint8) > 0
    for value in (1, 200):
        dataset.PixelData = np.uint8(marked * value).tobytes()
        assert_found(saved(dataset), volume, "joined")
    dataset.PixelData = np.uint8(marked * 100).tobytes()
    with pytest.raises(uc.InputError, match="none above a half"):
        read(saved(dataset), volume)
