import gzip
import io
import lzma
import shutil
import struct
import tarfile
import zipfile
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest

from tests.helpers import SHAPES, encode, public_data, shapes, write_shapes
from uncertainty_core import InputError, read_image
from uncertainty_core.inputs.datasets import arrays
from uncertainty_core.inputs.datasets.alzheimer import recover_subjects
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.read import datasets_in, read_dataset

IMAGES, NAMES = shapes(2)
NUMBERS = np.array([SHAPES.index(name) for name in NAMES], np.uint8)


def summary(data):
    return sorted((image.digest, item.label, item.split) for item, image in data.images())


def expected(labels=NAMES, split=None):
    return sorted(
        (read_image(x).digest, str(y), split) for x, y in zip(IMAGES, labels, strict=True)
    )


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize(("folder", "split"), [("", None), ("Test", "test")])
def test_a_folder_and_its_archives_are_the_same_set_whatever_litter_they_hold(
    tmp_path, packing, folder, split, recwarn
):
    root = write_shapes(tmp_path / "set" / folder, 2)
    for litter in (
        ".DS_Store",
        "bar/Thumbs.db",
        "bar/._0.png",
        "__MACOSX/bar/0.png",
        "README",
        "a.txt",
    ):
        (root / litter).parent.mkdir(parents=True, exist_ok=True)
        (root / litter).write_text("litter")
    path = tmp_path / "set"
    if packing:
        path = shutil.make_archive(tmp_path / "set", packing, tmp_path, "set")
    data = read_dataset(path)
    assert (data.name, data.classes) == ("set", SHAPES)
    assert summary(data) == expected(split=split)
    assert not recwarn.list


def test_a_class_called_train_is_not_taken_for_a_split(tmp_path):
    (write_shapes(tmp_path, 2) / "bar").rename(tmp_path / "train")
    assert read_dataset(tmp_path).classes == ("box", "post", "train")


def test_a_flat_folder_has_no_labels(tmp_path):
    data = read_dataset(write_shapes(tmp_path, 2) / "bar")
    assert (len(data), data.classes) == (2, ())


def test_an_unreadable_image_is_named_and_skipped(tmp_path):
    (write_shapes(tmp_path, 2) / "bar" / "broken.png").write_bytes(b"\x89PNG")
    with pytest.warns(UserWarning, match="bar/broken.png"):
        assert summary(read_dataset(tmp_path)) == expected()


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_cannot_write_or_read_outside_itself(tmp_path, kind):
    path, content = tmp_path / "inner" / f"set.{kind}", encode(IMAGES[0])
    path.parent.mkdir()
    names = ["a/fine.png", "b/fine.png", "../escaped.png", str(tmp_path / "absolute.png")]
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w") as archive:
            for name in names:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            link = tarfile.TarInfo("a/link.png")
            link.type, link.linkname = tarfile.SYMTYPE, str(path)
            archive.addfile(link)
    with pytest.warns(UserWarning, match="outside the archive"):
        assert [item.name for item, _ in read_dataset(path).images()] == names[:2]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_links_are_followed_unless_they_leave_the_allowed_folders_or_go_in_circles(tmp_path):
    inside, outside = write_shapes(tmp_path / "in", 1), write_shapes(tmp_path / "out", 1)
    (inside / "linked").symlink_to(outside / "bar")
    (inside / "bar" / "loop").symlink_to(inside)
    with pytest.warns(UserWarning, match="Skipped"):
        assert len(read_dataset(inside)) == 4
    with pytest.warns(UserWarning, match="Skipped"):
        assert read_dataset(inside, within=[inside]).classes == SHAPES
    (inside / "list.csv").write_text("path\n../out/bar/0.png\n")
    with pytest.raises(InputError, match="outside the folders"):
        read_dataset(inside / "list.csv", within=[inside]).items[0].read()


@pytest.mark.parametrize("in_memory", [2**20, 0])
@pytest.mark.parametrize(
    "content",
    [
        {"x_train": IMAGES, "y_train": NUMBERS},
        {"train_images": IMAGES[..., None], "train_labels": NUMBERS[:, None]},
        {"X_train": np.asfortranarray(IMAGES), "y_train": np.eye(3)[NUMBERS]},
    ],
    ids=["Keras", "MedMNIST", "one-hot"],
)
def test_npz_files(tmp_path, monkeypatch, content, in_memory):
    monkeypatch.setattr(arrays, "IN_MEMORY_BYTES", in_memory)
    np.savez_compressed(tmp_path / "set.npz", **content)
    assert summary(read_dataset(tmp_path / "set.npz")) == expected(NUMBERS, "train")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"pictures": IMAGES}, "x_train"),
        ({"x_train": IMAGES, "y_train": NUMBERS[:4]}, "6 images but 4 labels"),
        ({"x_train": IMAGES, "y_train": np.ones((6, 3))}, "several labels"),
        ({"x_train": IMAGES.reshape(6, -1)}, "not a stack"),
        ({"x_train": np.array([{}])}, "pickled"),
    ],
)
def test_bad_npz_files(tmp_path, content, message):
    np.savez(tmp_path / "set.npz", **content)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "set.npz")


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_idx_files_by_folder_or_by_name(tmp_path, suffix, pack):
    images = tmp_path / f"t10k-images-idx3-ubyte{suffix}"
    images.write_bytes(pack(idx(IMAGES)))
    (tmp_path / f"t10k-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(NUMBERS)))
    assert (
        summary(read_dataset(tmp_path))
        == summary(read_dataset(images))
        == expected(NUMBERS, "test")
    )
    images.write_bytes(images.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("packing", ["zip", "gztar", "tar"])
def test_a_cut_off_archive_says_so(tmp_path, packing):
    archive = tmp_path / shutil.make_archive(
        tmp_path / "set", packing, write_shapes(tmp_path / "a", 9)
    )
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2 + 100])
    with pytest.raises(InputError, match="cut short"):
        read_dataset(archive)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("path,label,subject,split\nbar/0.png,café,s1,train\n", "utf-8"),
        (
            "Our scans\r\n\r\nSplit; Subject ;LABEL;Path\r\nTrain;s1;café;bar\\0.png\r\n;;;\r\n",
            "cp1252",
        ),
        ('path,label,subject,split\n"./bar/0.png", "café",s1,training\n', "utf-8-sig"),
        ("filename,class,group,path,label,subject,split\nx,y,z,bar/0.png,café,s1,train\n", "utf-8"),
        ("filename\tclass\tpatient\tsplit\nbar/0.png\tcafé\ts1\ttrain\n", "utf-16"),
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text, encoding):
    (write_shapes(tmp_path, 1) / "list.csv").write_bytes(text.encode(encoding))
    (item,) = read_dataset(tmp_path / "list.csv").items
    assert (item.name, item.label, item.subject, item.split) == ("bar/0.png", "café", "s1", "train")
    assert item.read().digest == read_image(IMAGES[0]).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header row"),
        ("path,label\n,cat\n", "row 2, has no path"),
        ("path,split\na.png,later\n", 'row 2, has the split "later"'),
        ("path,label\na,b.png,cat\n", "row 2, has more cells"),
        ("path,label\n", "No images"),
    ],
)
def test_a_bad_manifest_names_the_row(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "list.csv")


def test_a_groups_file_may_start_at_another_folder_but_must_cover_every_image(tmp_path):
    folder, groups = write_shapes(tmp_path / "set", 1), tmp_path / "groups.csv"
    groups.write_text("path,subject\nset/bar/0.png,a\n1.png,b\npost/2.png,c\n")
    assert [item.subject for item in read_dataset(folder, groups=groups).items] == ["a", "b", "c"]
    groups.write_text("path,subject\nbar/0.png,a\n")
    with pytest.raises(InputError, match=r"box/1\.png"):
        read_dataset(folder, groups=groups)


@pytest.mark.parametrize(
    "source", [(IMAGES, NAMES), (list(IMAGES), list(NAMES)), list(zip(IMAGES, NAMES, strict=True))]
)
def test_data_in_memory(source):
    assert summary(read_dataset(source)) == expected()


def test_classes_keep_the_order_that_a_users_network_knows_them_in():
    class Numbered(list):
        classes = ("zebra", "ant", "moth")

    data = read_dataset(Numbered(zip(IMAGES, NUMBERS, strict=True)))
    assert data.classes == Numbered.classes
    assert data.renamed({"ant": "zz"}).classes == ("zebra", "zz", "moth")
    assert read_dataset((IMAGES[:3], [10, 9, 2])).classes == ("2", "9", "10")


def test_a_folder_of_sets_is_told_from_a_set(tmp_path):
    write_shapes(tmp_path / "one" / "train", 1)
    np.savez(tmp_path / "two.npz", x=IMAGES)
    assert [path.name for path in datasets_in(tmp_path)] == ["one", "two.npz"]
    assert datasets_in(tmp_path / "one") == datasets_in(tmp_path / "one" / "train") == []


def test_alzheimer_subjects_are_recovered_from_the_complete_set_and_only_from_it():
    names = lzma.decompress(public_data("alzheimer_all_names.txt.xz").read_bytes()).decode()
    items = [Item(name, None, PurePosixPath(name).parts[1]) for name in names.splitlines()]
    with tarfile.open(public_data("alzheimer_mri.tar.xz")) as archive:
        known = pd.read_csv(archive.extractfile("alzheimer_mri/subjects.csv"))
    found = {
        item.name: item.subject for item in recover_subjects(Dataset("all", tuple(items))).items
    }
    assert [found[path] for path in known["path"]] == list(known["subject"])
    assert len(set(found.values())) == 200
    assert not recover_subjects(Dataset("most", tuple(items[1:]))).has_subjects
