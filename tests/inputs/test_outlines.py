"""Outlines in the forms that people have them, against where the scan itself shows the lesion."""

import io

import highdicom as hd
import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
from pydicom import uid

import uncertainty_core as uc
from tests.scans import dicom, lopsided, nifti, saved, series, zipped
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.outlines.read import read_outline, read_picture_outline, resize_outline

LESION = np.zeros((10, 14, 6), np.uint8)
LESION[1:4, 8:12, 1:3] = LESION[4, 8, 3] = 1
SCAN = lopsided() + 5000 * LESION.astype(np.int16)
AFFINE = nibabel.affines.from_matvec(np.diag([1.0, 1, 3]), [-5, -6, -4])
UNTYPED = dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyTime"), "")
STUDY = UNTYPED | {"StudyInstanceUID": "1.2.4", "FrameOfReferenceUID": "1.2.5", "SliceThickness": 3}
ROWS, COLUMNS = np.indices((48, 64))
DISC = (ROWS - 20) ** 2 + (COLUMNS - 37) ** 2 < 90


@pytest.fixture(scope="module")
def volume():
    return uc.read_volume(nifti(SCAN, AFFINE))


def read(content, volume):
    mask, notes = read_outline([File("secret", content)], volume)
    assert mask.dtype == bool
    assert "secret" not in " ".join(notes)
    return mask, " ".join(notes)


def assert_found(content, volume, note=None):
    mask, notes = read(content, volume)
    assert np.array_equal(mask, resize_outline(volume.values > 4000, volume.size))
    assert note in notes if note else not notes


def picture(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def pictures(slices, kind="PNG"):
    return zipped({f"{8 + i}.{kind}": picture(each, kind) for i, each in enumerate(slices)})


@pytest.mark.parametrize("codes", ["RAS", "LPS", "PIL", "SRP"])
def test_the_order_of_a_label_volumes_axes_does_not_matter(volume, codes):
    turn = nibabel.orientations.axcodes2ornt(codes)
    assert_found(nibabel.Nifti1Image(LESION, AFFINE).as_reoriented(turn).to_bytes(), volume)


def test_labels_are_joined_and_probabilities_cut_at_a_half(volume):
    labels = LESION * np.arange(1, 7) * 100.0
    assert_found(nifti(labels, AFFINE), volume, "3 labels were joined")
    noise = np.random.default_rng(0).random(LESION.shape)
    assert_found(nifti(LESION * (0.51 + noise / 3) + noise / 20, AFFINE), volume, "above 0.5")
    assert not read(nifti(0 * LESION, AFFINE), volume)[0].any()


def test_a_cropped_or_finer_outline_is_resampled(volume):
    cropped = nibabel.Nifti1Image(LESION, AFFINE).slicer[1:5, 8:12, 1:4]
    assert_found(cropped.to_bytes(), volume, "resampled")
    finer = AFFINE @ nibabel.affines.from_matvec(np.diag([1, 1, 1 / 3]), [0, 0, -1 / 3])
    assert_found(nifti(LESION.repeat(3, 2), finer), volume, "resampled")


def test_what_lies_outside_the_scan_is_counted():
    half = uc.read_volume(nifti(SCAN[:, :10], AFFINE))
    assert_found(nifti(LESION, AFFINE), half, "48% of the outline is outside")


def test_an_outline_gets_the_square_pixels_of_the_slices():
    affine = np.diag([1, 2, 3, 1])
    volume = uc.read_volume(nifti(SCAN, affine))
    mask, _ = read(nifti(LESION, affine), volume)
    assert np.array_equal(mask, (volume.values > 4000).repeat(2, 1))


def test_without_a_place_the_voxel_order_decides(volume):
    turned = uc.read_volume(nifti(SCAN, AFFINE[[1, 2, 0, 3]] * [[-1], [1], [1], [1]]))
    unplaced = nibabel.Nifti1Image(LESION, None).to_bytes()
    for scan in (volume, turned):
        assert_found(nifti(LESION), scan, "lost its origin")  # which overlaps the scan
    assert_found(unplaced, volume, "voxel order")
    slices = uc.read_volume(pictures(SCAN.T.astype(np.uint16)))
    assert_found(nifti(LESION, AFFINE), slices, "voxel order")


def test_directions_count_though_the_origin_is_lost(volume):
    assert_found(nifti(LESION[::-1], np.diag([-1, 1, 3, 1])), volume, "lost its origin")


@pytest.mark.parametrize(
    ("paint", "kind"), [(1, "PNG"), (255, "JPEG"), ((0, 0, 90), "PNG"), ((255, 0, 0, 255), "PNG")]
)
def test_pictures_are_laid_on_the_slices_in_the_order_of_their_numbers(volume, paint, kind):
    slices = np.multiply.outer(volume.values > 4000, paint).astype(np.uint8)
    assert_found(pictures(slices, kind), volume, "as Doubtmap shows them")


@pytest.mark.parametrize(
    ("paint", "kind", "options"),
    [
        *[(paint, "PNG", {}) for paint in (1, 255, (0, 128, 0), (0, 0, 255, 128))],
        *[(255, "JPEG", {"quality": quality}) for quality in (50, 95, 100)],
        ((0, 200, 0), "JPEG", {"quality": 90, "subsampling": 0}),
    ],
)
def test_one_picture_gives_its_mask(paint, kind, options):
    content = picture(np.multiply.outer(DISC, paint).astype(np.uint8), kind, **options)
    assert np.array_equal(read_picture_outline(File("m", content))[0], DISC)


def test_a_faint_label_beside_a_bright_one_is_not_ringing_and_a_photograph_is_no_mask():
    labels = DISC * np.where(COLUMNS < 37, 1, 200).astype(np.uint8)
    assert np.array_equal(read_picture_outline(File("m", picture(labels)))[0], DISC)
    with pytest.raises(uc.InputError, match="many grey values"):
        read_picture_outline(File("m", picture((ROWS + COLUMNS).astype(np.uint8))))


def structure_set():
    dataset = pydicom.dcmread(io.BytesIO(dicom(LESION[0])))
    dataset.SOPClassUID, dataset.Modality = uid.RTStructureSetStorage, "RTSTRUCT"
    return saved(dataset)


REFUSED = {
    "many grey values": lambda: nifti(SCAN, AFFINE),
    "not an outline": lambda: nifti(lopsided() / lopsided().max(), AFFINE),
    "outside the scan": lambda: nifti(LESION, AFFINE + np.eye(4, k=3) * 200),
    "cannot be matched": lambda: nibabel.Nifti1Image(LESION[1:], None).to_bytes(),
    "5 pictures of 10 x 14": lambda: pictures(LESION.T[1:]),
    "nearly all": lambda: nifti(1 - LESION, AFFINE),
    "2 frames": lambda: nifti(np.stack([LESION, LESION], -1), AFFINE),
    "2 volumes": lambda: zipped(dict.fromkeys("ab", nifti(LESION, AFFINE))),
    "structure set.*Convert it to": structure_set,
    "No outline was found.*NRRD": lambda: b"NRRD0004",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_outline_of_the_scan_is_refused_by_its_cause(volume, cause):
    with pytest.raises(uc.InputError, match=cause):
        read(REFUSED[cause](), volume)


def segmentation(files, kind="BINARY", cropped=False):
    """Made by highdicom, with the lesion in two segments."""
    sources = [pydicom.dcmread(io.BytesIO(each)) for each in files.values()]
    scan = hd.get_volume_from_series(sources)
    labels = (scan.array > 4000) * (1 + np.indices(scan.shape)[1] % 2)
    drawn = scan.with_array(labels.astype(np.uint8))
    drawn = drawn[1:-1, 1:-1, 1:].swap_spatial_axes(0, 1) if cropped else drawn
    code = hd.sr.CodedConcept("52988006", "SCT", "Lesion")
    segments = [hd.seg.SegmentDescription(n, "secret", code, code, "MANUAL") for n in (1, 2)]
    about = hd.UID(), 1, hd.UID(), 1, "a", "b", "c", "d"
    return saved(hd.seg.Segmentation(sources, drawn, kind, segments, *about))


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_dicom_segmentation_lies_on_its_series_and_on_a_nifti_of_that(kind, cropped):
    files = series(SCAN, (1, 1, 3), **STUDY)
    content = segmentation(files, kind, cropped)
    assert_found(content, uc.read_volume(files.values()), "2 segments were joined")
    assert_found(content, uc.read_volume(nifti(SCAN, np.diag([1, 1, 3, 1]))), "No UID confirms")


@pytest.mark.parametrize(
    ("keyword", "cause"),
    [("SeriesInstanceUID", "another series"), ("FrameOfReferenceUID", "another frame")],
)
def test_a_segmentation_of_another_series_is_refused(keyword, cause):
    content = segmentation(series(SCAN, **STUDY))
    with pytest.raises(uc.InputError, match=cause):
        read(content, uc.read_volume(series(SCAN, **STUDY | {keyword: "1.9"}).values()))
