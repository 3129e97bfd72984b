"""Echoes, time points and other kinds of image that share their positions in a DICOM series."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.dataset import Dataset

import uncertainty_core as uc
from tests.scans import AXIAL, SECRETS, dicom, dicom_dataset, group, saved
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.volumes.stacks import list_stacks, load_stack

ALL = [(kind, z) for kind in range(3) for z in range(4)]


def pixels(kind, z):
    return np.full((2, 2), 100 * kind + z, np.int16)


def image(kind, z, number, private=None, **tags):
    place = {"ImagePositionPatient": [0, 0, 2 * z], "ImageOrientationPatient": list(AXIAL)}
    dataset = dicom_dataset(pixels(kind, z), PixelSpacing=[1, 1], InstanceNumber=number)
    dataset.update(place | tags)
    if private:
        tag_group, creator, *element = private
        dataset.private_block(tag_group, creator, create=True).add_new(*element)
    return saved(dataset)


def stack_of(files):
    (stack,) = list_stacks([File.of(each) for each in files]).stacks
    return stack


def frames_of(files):
    """Each frame, as the kind and the position of each of its slices."""
    opened = [File.of(each) for each in files]
    volumes = (load_stack(opened, 0, frame) for frame in range(stack_of(files).frames))
    return [[divmod(int(value), 100) for value in each.values[:, 0, 0]] for each in volumes]


def by_kind(present):
    kinds = sorted({kind for kind, _ in present})
    return [[each for each in sorted(present) if each[0] == kind] for kind in kinds]


def notes_of(files):
    return " ".join(load_stack([File.of(each) for each in files], 0, 0).notes)


KINDS = {
    "echo time 20 ms": lambda k: {"EchoTime": 10 + 10 * k},
    "echo time 101 ms": lambda k: {"EchoTime": 100 + k},
    "echo 2": lambda k: {"EchoNumbers": k + 1},
    "phase": lambda k: {"ImageType": ["ORIGINAL", "PRIMARY", "MPR"[k]]},
    "imaginary": lambda k: {"private": (0x43, "GEMS_PARM_01", 0x2F, "SS", (0, 3, 2)[k])},
    "image type 2": lambda k: {"ImageType": ["DERIVED", "PRIMARY", ("F", "IP", "W")[k]]},
    "b-value 500": lambda k: {"DiffusionBValue": 500.0 * k},
    "b-value 700": lambda k: {"private": (0x19, "SIEMENS MR HEADER", 0x0C, "IS", 700 * k)},
    "b-value 800": lambda k: {"private": (0x2001, "Philips Imaging DD 001", 3, "FL", 800.0 * k)},
    "gradient direction 2": lambda k: {"DiffusionGradientOrientation": np.eye(3)[2 - k].tolist()},
    "inversion time 900 ms": lambda k: {"InversionTime": 300 + 600 * k},
    "flip angle 10°": lambda k: {"FlipAngle": 5 + 5 * k},
    "time point 2": lambda k: {"TemporalPositionIdentifier": k + 1},
    "acquisition 2": lambda k: {"AcquisitionNumber": k + 1},
    "time 2": lambda k: {"AcquisitionDate": "20190823", "AcquisitionTime": f"10150{k}"},
}


@pytest.mark.parametrize("title", KINDS)
def test_each_kind_is_a_named_frame_though_numbers_interleave_and_a_file_is_missing(title):
    present = [each for each in ALL if each != (0, 2)]
    files = [image(k, z, 3 * z + (k + z) % 3, **KINDS[title](k)) for k, z in present]
    assert frames_of(files) == by_kind(present)
    shown, notes = str(stack_of(files)), notes_of(files)
    assert f"{title} (1)" in shown
    assert "3 of the series' 4 positions" in notes
    assert not any(secret in shown + notes for secret in [*SECRETS, "1015"])


@settings(max_examples=10)
@given(st.sets(st.sampled_from(ALL), min_size=4), st.randoms(use_true_random=False))
def test_no_loss_or_numbering_of_files_mixes_echoes(sent, random):
    files = [image(k, z, random.randint(1, 3), EchoTime=10 + 10 * k) for k, z in sorted(sent)]
    assert sorted(frames_of(files)) == by_kind(sent)


def test_kinds_combine_and_each_frame_has_its_own_tags():
    tags = [
        {"EchoTime": te, "ImageType": ["ORIGINAL", "PRIMARY", c]} for c in "MP" for te in (5, 9)
    ]
    files = [image(k, z, 1, SOPInstanceUID="1.2", **tags[k]) for k in range(4) for z in range(2)]
    volume = uc.read_volume(files, frame=3)
    assert volume.values[:, 0, 0].tolist() == [300, 301]
    assert volume.notes == ("This is frame 3 of the frames 0 to 3: phase, echo time 9 ms.",)
    assert volume.tags["Echo time"] == "9 ms"


def test_frames_keep_the_order_in_which_the_scanner_numbered_them():
    files = [image(k, z, 4 * k + z, DiffusionBValue=1000.0 - 500 * k) for k, z in ALL]
    assert frames_of(files) == by_kind(ALL)


@pytest.mark.parametrize(
    "place",
    [
        lambda k, z: {"ImagePositionPatient": [0, 0, 2 * z + 0.05 * k]},
        lambda k, z: {"ImagePositionPatient": [0, 0, 0]},
        lambda k, z: {"ImagePositionPatient": None},
    ],
    ids=["slightly apart", "wiped", "absent"],
)
def test_echoes_are_told_apart_whatever_their_positions(place):
    files = [image(k, z, 3 * z + k, EchoTime=10 + 10 * k, **place(k, z)) for k, z in ALL]
    assert frames_of(files) == by_kind(ALL)


@pytest.mark.parametrize(
    "tags",
    [
        lambda z: {"AcquisitionNumber": z % 2, "AcquisitionTime": f"10150{z}", "TriggerTime": z},
        lambda z: {"EchoTime": 90 + z % 2 / 10},
        lambda z: {"InversionTime": 100 + 50 * z, "TemporalPositionIdentifier": z},
        lambda z: {"EchoTime": 10 if z else None},
    ],
)
def test_what_varies_from_slice_to_slice_does_not_split_a_volume(tags):
    files = [image(0, z, z, **tags(z)) for z in range(4)]
    assert frames_of(files) == by_kind(ALL[:4])


def test_an_echo_time_that_rises_with_every_slice_is_noted():
    files = [image(0, z, z, EchoTime=10 + 10 * z) for z in range(4)]
    assert notes_of(files) == "The slices differ, from echo time 10 ms to echo time 40 ms."


def test_slabs_that_overlap_stay_one_volume():
    files = [
        image(0, z, z + 9 * k, AcquisitionNumber=k) for k in (0, 1) for z in range(3 * k, 3 * k + 4)
    ]
    assert frames_of(files) == [[(0, z) for z in range(7)]]
    assert "Left out: 1 image" in notes_of(files)


def test_times_that_differ_by_slice_still_order_the_repeats():
    files = [image(k, z, (k + z) % 3, AcquisitionTime=f"1015{k}{z}") for k, z in ALL]
    assert frames_of(files) == by_kind(ALL)


@pytest.mark.parametrize("lost", [(0, 0), (1, 2), (2, 3)])
@pytest.mark.parametrize(
    "number", [lambda k, z: 4 * k + z, lambda k, z: 4 * k + 3 - z, lambda k, z: 3 * z + k]
)
def test_unlabelled_repeats_are_matched_by_their_numbers_across_a_missing_file(number, lost):
    present = [each for each in ALL if each != lost]
    files = [image(k, z, number(k, z) + 1) for k, z in present]
    assert frames_of(files) == by_kind(present)
    assert "matched by their times and numbers" in notes_of(files)


def test_a_position_whose_repeats_cannot_be_matched_is_left_out():
    files = [image(k, z, z + 1) for k, z in ALL if (k, z) != (0, 1)]
    assert frames_of(files) == by_kind([(k, z) for k, z in ALL if z != 1])
    assert "Left out: 2 images" in notes_of(files)


def test_a_file_sent_again_under_a_new_uid_shifts_no_repeat():
    files = [image(k, z, 4 * k + z) for k, z in [*ALL, (0, 1)]]
    assert frames_of(files) == by_kind(ALL)
    assert "Left out: 1 image" in notes_of(files)


def gradient(k):
    direction = Dataset()
    direction.DiffusionGradientOrientation = np.eye(3)[2 - k].tolist()
    return {"DiffusionBValue": 1000.0, "DiffusionGradientDirectionSequence": [direction]}


GROUPS = {
    "MREchoSequence": lambda k: {"EffectiveEchoTime": 10.0 + 10 * k},
    "MRImageFrameTypeSequence": lambda k: {
        "ComplexImageComponent": ("MAGNITUDE", "PHASE", "REAL")[k]
    },
    "MRDiffusionSequence": gradient,
    "MRModifierSequence": lambda k: {"InversionTimes": [300.0 + 600 * k]},
    "FrameContentSequence": lambda k: {"DimensionIndexValues": [1, k + 1]},
    "UnassignedPerFrameConvertedAttributesSequence": lambda k: {"EchoNumbers": k + 1},
}


def enhanced(present, own):
    return dicom(
        np.stack([pixels(*each) for each in present]),
        SharedFunctionalGroupsSequence=[
            group(
                PlaneOrientationSequence={"ImageOrientationPatient": list(AXIAL)},
                PixelMeasuresSequence={"PixelSpacing": [1, 1]},
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            group(PlanePositionSequence={"ImagePositionPatient": [0, 0, z]}, **own(k))
            for k, z in present
        ],
    )


@pytest.mark.parametrize("macro", GROUPS)
def test_an_enhanced_file_is_taken_apart_by_its_functional_groups(macro):
    present = [ALL[index] for index in np.random.default_rng(0).permutation(12)[:11]]
    content = enhanced(present, lambda k: {macro: GROUPS[macro](k)})
    assert sorted(frames_of([content])) == by_kind(present)
