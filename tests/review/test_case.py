import numpy as np
import pandas as pd
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, public_data, shape
from tests.inputs.test_dicom import FILES
from tests.scans import nifti, shape_scan
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.review.case import priority_of


@pytest.fixture(scope="module")
def alzheimer():
    return uc.load_model("alzheimer")


def test_a_case_is_summed_up_from_the_slices_that_the_model_is_fit_for(case, site_model):
    reading = case.reading
    table = uc.score(site_model, case.volume.slices)
    pd.testing.assert_frame_equal(reading.slices[table.columns], table)
    kept = table[1:-1][~table["unfamiliar"][1:-1]]
    assert (reading.in_range, reading.accepted) == (10, len(kept))
    assert reading.doubt == pytest.approx((kept["vacuity"] + kept["dissonance"]).mean())
    assert "“box”" in reading.headline()
    assert sorted(reading.by_doubt()) == list(range(1, 11))


def test_the_worklist_has_unfamiliar_cases_first_and_then_the_doubtful(case, case_of):
    random = np.random.default_rng(0)
    noise = case_of(nifti(random.integers(0, 255, (16, 16, 4), np.int16)))
    others = [
        case_of(nifti(shape_scan([shape(name, random) for _ in range(6)])))
        for name in ("bar", "post")
    ]
    first, *rest = sorted([case, *others, noise], key=priority_of)
    assert first is noise
    assert [each.reading.doubt for each in rest] == sorted(
        (each.reading.doubt for each in (case, *others)), reverse=True
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SAMPLES / "colin27.nii.gz", "whole head"),
        (FILES / "693_J2KI.dcm", "another modality"),
        (nifti(np.zeros((176, 208, 3), np.int16)), "nothing in range"),
        (SAMPLES / "cat.png", "not a scan"),
    ],
    ids=["skull on", "CT", "blank", "cat"],
)
def test_what_the_mri_model_does_not_know_gets_no_diagnosis(source, cause, alzheimer, case_of):
    reading = case_of(source, model=alzheimer).reading
    assert (reading.no_answer.cause, reading.answer) == (cause, None)
    assert reading.accepted == 0
    said = [reading.headline(), reading.summary(), *map(reading.about_slice, reading.by_doubt())]
    assert not any(name in text for name in alzheimer.classes for text in said)


def test_a_brain_in_atlas_space_is_brought_to_the_form_of_the_training_slices(alzheimer):
    volume, atlas = uc.read_volume(SAMPLES / "mni152.nii.gz"), alzheimer.spec.preprocessing.atlas
    low, high = atlas.depth_mm
    levels = [z - 72 for z, place in enumerate(volume.places) if low <= place.depth <= high]
    assert (levels[0], levels[-1]) == pytest.approx((-4, 28), abs=2)  # MNI z, in millimetres
    fitted = alzheimer.spec.preprocessing.fit(volume.slices[76]).pixels
    rows, columns = np.nonzero(fitted > 0.15)
    assert (rows.min() + rows.max()) / 2 == pytest.approx(103, abs=3)
    assert (columns.min() + columns.max()) / 2 == pytest.approx(86, abs=3)
    assert np.ptp(columns) == pytest.approx(142, abs=5)  # its true width: the pixels are 1 mm


def test_slices_of_the_models_own_kind_stay_familiar_in_another_scanners_grid(alzheimer, case_of):
    items = read_dataset(public_data("alzheimer_mri.tar.xz")).items[:12]
    slices = np.stack([item.read().pixels for item in items])
    # Half-millimetre pixels, off centre in a wider field of view, in other units.
    scan = np.pad(slices.repeat(2, 1).repeat(2, 2), [(0, 0), (60, 10), (4, 90)]) * 900
    case = case_of(nifti(scan.T[::-1, ::-1], np.diag([0.5, 0.5, 1, 1])), model=alzheimer)
    fitted = alzheimer.spec.preprocessing.fit(case.volume.slices[3])
    assert fitted.crop.box == pytest.approx((60, 4, 60 + 416, 4 + 352), abs=8)
    assert fitted.pixels.mean() == pytest.approx(slices[3].mean(), rel=0.08)
    assert not case.reading.has_no_answer
