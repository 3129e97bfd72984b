"""Whatever reading a data set leaves out, merges or renames is counted and named."""

import io
import shutil
import tarfile
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.helpers import SAMPLES, SHAPES, encode, shapes, workbook, write_shapes
from tests.scans import nifti
from uncertainty_core import InputError
from uncertainty_core.errors import capture_warnings
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.progress import silent
from uncertainty_core.training.split import labelled, usable

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")

IMAGES = shapes(2)[0]
PNG = encode(IMAGES[0])
NFD = unicodedata.normalize("NFD", "café")


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(PNG)
    return folder


def listed(folder, header, *rows):
    """A manifest in which each row starts with a picture of its own."""
    write(folder, *(f"{n}.png" for n in range(len(rows))))
    lines = [f"path;{header}", *(f"{n}.png;{row}" for n, row in enumerate(rows))]
    (folder / "list.csv").write_text("\n".join(lines), "utf-8")
    return read_dataset(folder / "list.csv")


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_class_folder_that_gives_no_image_is_named(tmp_path, packing):
    path = write(write_shapes(tmp_path / "set", 1), "otters/1.tga", "bar/2.jxl")
    (path / "wombats").mkdir()
    if packing:
        path = shutil.make_archive(tmp_path / "set", packing, tmp_path, "set")
    with pytest.warns(UserWarning, match=r"2 folders .*otters, .*wombats"):
        data = read_dataset(path)
    assert data.classes == SHAPES
    assert "2 files without a picture's extension (.jxl, .tga)" in data.notes[0]


def test_pictures_beside_split_folders_or_below_class_folders_are_counted(tmp_path):
    data = read_dataset(write(tmp_path, "train/a/1.png", "test /a/old/2.png", "3.png", "x/4.png"))
    assert [item.split for item in data.items] == ["test", "train"]
    assert "2 images in 3.png, x" in data.notes[0]
    assert "1 image in subfolders" in data.notes[1]


def test_a_class_of_unreadable_images_is_named(tmp_path):
    (write(tmp_path, "a/1.png", "b/1.png", "c/1.png") / "c/1.png").write_text("no")
    with capture_warnings() as notes:
        usable(read_dataset(tmp_path), silent)
    assert "every image of c" in notes[-1]


@pytest.mark.parametrize(
    ("labels", "classes", "note"),
    [
        (["café", NFD, "tea"], ("café", "tea"), "1 label"),
        (["0.0", "0", "10,0", "2.0"], ("0", "2", "10"), "3 labels"),
        (["cat", "cat", "CAT", "big\u00a0 dog\u200b"], ("big dog", "cat"), "'CAT' as 'cat' (1)"),
        (["A", "a"], ("A", "a"), "kept apart"),
        (["cat", "NaN"], ("NaN", "cat"), "leave it blank"),
        (["1.0", "1.1", "1.10"], ("1.0", "1.1", "1.10"), ""),
    ],
)
def test_spellings_of_a_label(tmp_path, labels, classes, note):
    data = listed(tmp_path, "label", *labels)
    assert data.classes == classes
    assert [note in each for each in data.notes] == ([True] if note else [])


def test_folders_that_differ_in_case_are_two_classes_only_side_by_side(tmp_path):
    names = "train/Cardigan/1.png", "train/cardigan/1.png", "train/dog/1.png", "test/DOG/1.png"
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in (*names, "train/dog/2.png"):
            archive.writestr(name, PNG)
    assert read_dataset(tmp_path / "set.zip").classes == ("Cardigan", "cardigan", "dog")


def test_respelling_keeps_the_order_of_classes_and_the_names_that_old_models_have(tmp_path, mnist):
    data = read_dataset(write(tmp_path, f"{NFD}/1.png", "caff/1.png"))
    assert data.classes == ("café", "caff")
    assert data.renamed({NFD: "coffee"}).classes == ("coffee", "caff")
    old = mnist.spec.model_copy(update={"classes": (NFD, "1.0")})
    assert [old.class_index(label) for label in ("café", "1")] == [0, 1]


def test_spellings_of_a_subject_are_one_person(tmp_path):
    data = listed(tmp_path, "subject", "7", "7.0", "ab1", "AB1", "008")
    assert [item.subject for item in data.items] == ["7", "7", "AB1", "AB1", "008"]
    (tmp_path / "groups.csv").write_text(f"path,subject\n{NFD}/1.png,p1\nb/1.png,P1\n", "utf-8")
    folder = write(tmp_path / "set", "café/1.png", "b/1.png")
    data = read_dataset(folder, groups=tmp_path / "groups.csv")
    assert {item.subject for item in data.items} == {"P1"}


def test_the_label_column_is_found_or_asked_for(tmp_path):
    data = listed(tmp_path, "Diagnosis;age", "ill;3", "well;4")
    assert data.classes == ("ill", "well")
    assert '"Diagnosis"' in data.notes[0]
    assert "1 column of list.csv: age" in data.notes[1]
    with pytest.raises(InputError, match="classes to label: diagnosis, category"):
        labelled(listed(tmp_path, "diagnosis;category", "a;b", "c;d"))


def test_a_workbook_is_a_manifest_whose_paths_are_told_from_its_numbers(tmp_path):
    rows = [["Volume", "Scan", "Label"], [1.5, "café.png", 0], [2, "b.png", 1.0], [2, "b.png", 1]]
    (write(tmp_path, f"{NFD}.png", "b.png") / "list.xlsx").write_bytes(workbook(Scans=rows))
    data = read_dataset(tmp_path / "list.xlsx")
    assert [item.label for item, _ in data.images()] == ["0", "1", "1"]
    assert "1 file more than once, and every row is used: b.png" in data.notes[-1]


def test_a_volumes_numbers_may_be_floats_but_a_list_is_no_range(tmp_path):
    (tmp_path / "v.nii").write_bytes(nifti(np.random.default_rng(0).random((9, 9, 9))))
    rows = "path;frame;series;slices", "v.nii;0.0;0.0;3.0", "v.nii;;;2, 7", "v.nii;;;02-Apr"
    (tmp_path / "list.csv").write_text("\n".join(rows))
    skipped = []
    found = read_dataset(tmp_path / "list.csv").images(skipped.append)
    assert [item.name for item, _ in found] == ["v.nii#3"]
    assert ["has no slices" in each for each in skipped] == [True, True]
    assert len(read_dataset(tmp_path / "v.nii")) == 9


@pytest.mark.parametrize(("name", "encoding"), [("café", "cp437"), ("café猫", "utf-8")])
def test_a_zip_that_does_not_declare_its_encoding(tmp_path, name, encoding):
    stand_in = "Q" * len(name.encode(encoding))
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        for label in (stand_in, "tea"):
            archive.writestr(f"{label}/1.png", PNG)
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode(encoding)))
    assert [item.label for item, _ in read_dataset(path).images()] == [name, "tea"]


def test_a_tar_keeps_its_hard_links_and_old_names_and_does_not_end_at_a_damaged_header(tmp_path):
    with tarfile.open(
        path := tmp_path / "set.tar", "w", format=tarfile.GNU_FORMAT, encoding="latin-1"
    ) as archive:
        first, link = tarfile.TarInfo("café/1.png"), tarfile.TarInfo("tea/1.png")
        first.size, link.type, link.linkname = len(PNG), tarfile.LNKTYPE, first.name
        archive.addfile(first, io.BytesIO(PNG))
        archive.addfile(link)
    assert [item.label for item, _ in read_dataset(path).images()] == ["café", "tea"]
    path.write_bytes(path.read_bytes().replace(b"tea/", b"toe/"))
    with pytest.raises(InputError, match="damaged"):
        read_dataset(path)


def test_an_npz_files_unused_arrays_are_named_and_its_byte_labels_are_text(tmp_path):
    labels = np.array(["café".encode(), b"tea"] * 3)
    np.savez(tmp_path / "set.npz", x_train=IMAGES, y_train=labels, x_holdout=IMAGES)
    data = read_dataset(tmp_path / "set.npz")
    assert data.classes == ("café", "tea")
    assert "1 array of set.npz: x_holdout" in data.notes[0]


def test_a_missing_label_in_memory_is_no_class():
    assert read_dataset(list(zip(IMAGES, [1.0, 1, 2, None, np.nan, 2], strict=True))).classes == (
        "1",
        "2",
    )


def test_scan_takes_one_picture(run):
    code, out, _ = run("scan", SAMPLES / "digit-7.png", "--model", "mnist")
    table = pd.read_csv(io.StringIO(out))
    assert (code, table[["image", "label"]].values.tolist()) == (0, [["digit-7.png", 7]])
