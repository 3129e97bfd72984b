"""Letters and photos among the scans."""

import io

import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont, ImageOps

import uncertainty_core as uc
from tests.helpers import SAMPLES
from tests.review.test_exports import report_pages
from tests.scans import dicom, nifti
from uncertainty_core.review.appearance import appearance
from uncertainty_core.review.case import priority_of

WORDS = "Plantedgiven Plantedsurname, born 17 April 1931"
BRAIN = PIL.Image.open(SAMPLES / "template-12.png").convert("L").resize((600, 800))


def written_on(picture, lines, ink):
    picture = picture.copy()
    for line in range(lines):
        ImageDraw.Draw(picture).text((40, 20 + 30 * line), WORDS, ink, ImageFont.load_default(16))
    return picture


def saved(picture, kind="PNG"):
    buffer = io.BytesIO()
    picture.save(buffer, kind)
    return buffer.getvalue()


LETTER = written_on(PIL.Image.new("L", BRAIN.size, 245), 12, 20)
LOOKS = {
    "letter": (LETTER, "document"),
    "sideways and askew": (LETTER.rotate(94, PIL.Image.BICUBIC, expand=True), "document"),
    "on a dark desk": (ImageOps.expand(LETTER, 150), "document"),
    "light on dark": (ImageOps.invert(LETTER), "document"),
    "too small to read": (LETTER.resize((120, 160)), "photo"),
    "cat": (PIL.Image.open(SAMPLES / "cat.png"), "photo"),
    "brain": (BRAIN, "scan"),
    "brain under a name": (written_on(BRAIN, 1, 255), "scan"),
}


@pytest.mark.parametrize("name", LOOKS)
def test_what_a_picture_looks_like(name):
    picture, expected = LOOKS[name]
    assert appearance(uc.read_image(picture).pixels) == expected


@pytest.mark.parametrize(
    "content", [saved(LETTER, "JPEG"), dicom(np.asarray(LETTER))], ids=["JPEG", "DICOM"]
)
def test_a_letter_comes_last_and_is_not_pictured(content, site_model, case, case_of):
    noise = case_of(nifti(np.random.default_rng(0).integers(0, 255, (16, 16, 4), np.int16)))
    letter = case_of(content)
    assert sorted([letter, case, noise], key=priority_of) == [noise, case, letter]
    assert "looks like a document" in letter.reading.summary()
    assert not report_pages(site_model, letter)[0].images


def test_a_letter_among_exported_slices_is_never_the_slice_to_look_at(case_of):
    case = case_of([saved(BRAIN), saved(LETTER), saved(ImageOps.mirror(BRAIN))])
    assert case.reading.is_scan
    assert sorted(case.reading.by_doubt()) == [0, 2]
    assert [bool(case.why_not_pictured(index)) for index in range(3)] == [False, True, False]
