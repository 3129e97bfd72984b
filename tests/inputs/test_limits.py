"""Large files are refused from their headers, and a decoder's crash is only an error."""

import os
import struct
import time

import numpy as np
import pytest
from pydicom import uid

import uncertainty_core as uc
from tests.scans import dicom, dicom_dataset, lopsided, nifti, saved, zipped
from uncertainty_core.inputs import isolation

PIXELS = np.zeros((4, 4), np.int16)


def nifti_declaring(*shape):
    content = bytearray(nifti(lopsided()))
    content[40:56] = struct.pack("<8h", len(shape), *shape, *[1] * (7 - len(shape)))
    return bytes(content)


def zip_declaring(size):
    content = bytearray(zipped({"a.nii": b"a"}))
    start = content.index(b"PK\x01\x02")
    content[start + 24 : start + 28] = struct.pack("<I", size)
    return bytes(content)


def deflated(**tags):
    dataset = dicom_dataset(PIXELS, **tags)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return saved(dataset)


# None of these holds the data that it declares, so only a check of the header can say this.
TOO_LARGE = {
    "NIfTI": (nifti_declaring(1024, 1024, 1024), "limit is 250 million"),
    "NIfTI in a zip": (zipped({"a": nifti_declaring(1024, 1024, 1024)}), "limit is 250 million"),
    "4-D NIfTI": (nifti_declaring(256, 256, 256, 900), "limit of 2 GB"),
    "DICOM": (dicom(PIXELS, Rows=40_000, Columns=40_000), "80 megapixels"),
    "deflated DICOM": (deflated(Rows=40_000, Columns=40_000), "80 megapixels"),
    "multi-frame": (dicom(PIXELS, Rows=999, Columns=999, NumberOfFrames=999), "250 million"),
    "series": ([dicom(PIXELS, Rows=8000, Columns=8000) for _ in range(5)], "250 million"),
    "zip": (zip_declaring(3 * 2**30), "limit of 2 GB"),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_the_header_alone_refuses_what_is_too_large(kind):
    source, message = TOO_LARGE[kind]
    with pytest.raises(uc.InputError, match=message):
        uc.read_volume(source)


def test_a_512_by_512_by_400_volume_opens():
    voxels = np.zeros((512, 512, 400), np.int16, order="F")
    voxels[100:400, 100:400, 50:350] = 700
    slices = uc.read_volume(nifti(voxels)).slices
    assert (len(slices), slices[200].pixels.shape, slices[200].pixels.max()) == (400, (512, 512), 1)


def test_a_decoder_that_crashes_or_hangs_is_an_error_and_the_next_file_opens(monkeypatch):
    with pytest.raises(uc.InputError, match=r"scan\.dcm is cut short or damaged .*crashed"):
        isolation.isolated("scan.dcm", os.abort)
    with monkeypatch.context() as patch:
        patch.setattr(isolation, "SECONDS", 0.2)
        with pytest.raises(uc.InputError, match="hung"):
            isolation.isolated("scan.dcm", time.sleep, 600)
    assert uc.read_image(dicom(PIXELS)).pixels.shape == (4, 4)
