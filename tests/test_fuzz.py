"""Whatever a reader is given, it answers or raises an ``InputError`` of one line.

DOUBTMAP_FUZZ=100 runs a hundred times as many examples, and new ones each time.
"""

import io
import json
import os
import tarfile
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.helpers import FIXTURES, encode, workbook, write_shapes
from tests.pages.driver import opened
from uncertainty_core import InputError
from uncertainty_core.errors import capture_warnings
from uncertainty_core.figures.content.blocks import Block
from uncertainty_core.figures.storage.archive import read_archive
from uncertainty_core.inputs.coco import read_coco
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.regression.cases import training_cases

TIMES = int(os.environ.get("DOUBTMAP_FUZZ", "1"))
PNG = encode(np.eye(8, dtype=np.uint8))

ODD = ["", " ", '"', "\n", "\0", "\u200b", "_", "nan", "1e999", "9" * 5000, "x" * 300, "..", "/"]
WORDS = ["0", "1.0", "-2", "1,5", "1.234", "²", "é", "e\u0301", "cat", "Cat", "train", "test"]
CELLS = st.sampled_from(ODD + WORDS) | st.text(max_size=4)
KINDS = ["u1", "f4", "i8", "?", "U2", "S2", "c8", "M8[s]"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(CELLS, inner, max_size=2),
    max_leaves=4,
)


def examples(count):
    return settings(
        max_examples=count * TIMES,
        derandomize=TIMES == 1,
        deadline=None,
        phases=[Phase.generate],  # shrinking a page's failure takes minutes
        suppress_health_check=[HealthCheck.too_slow],
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("fuzz"), 1)


@contextmanager
def refused_or_read():
    message = ""
    with capture_warnings():
        try:
            yield
        except InputError as error:
            message = str(error)
    assert "\n" not in message, message


def damage(data, content):
    """A few bytes replaced, put in or taken out, or none."""
    for _ in range(data.draw(st.integers(0, 2))):
        start = data.draw(st.integers(0, len(content)))
        gone = data.draw(st.sampled_from([0, 1, 1, 4, len(content)]))
        content = content[:start] + data.draw(st.binary(max_size=4)) + content[start + gone :]
    return content


def change(data, value):
    """``value`` with one of its parts replaced or taken out."""
    if not value or not isinstance(value, dict | list) or not data.draw(st.integers(0, 9)):
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value = value.copy()
    value[key] = change(data, value[key])
    if data.draw(st.integers(0, 9)) == 9:
        del value[key]
    return value


def table(data, columns):
    """Mostly sound, so that the readers get beyond the header."""
    extra = st.sampled_from(["split", "subject", "Y", "t-1", "t1", "index", "slices", "frame"])
    columns = columns | dict.fromkeys(data.draw(st.lists(extra | CELLS, max_size=2)), CELLS)
    row = st.tuples(*(st.one_of(usual, usual, usual, CELLS) for usual in columns.values()))
    rows = [list(columns), *data.draw(st.lists(row, max_size=4))]
    text = "\n".join(map(data.draw(st.sampled_from(",;\t")).join, rows))
    encoding = data.draw(st.sampled_from(["utf-8", "utf-16", "cp1252"]))
    return damage(data, text.encode(encoding, "replace"))


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def use(data):
    assert len(data.classes) <= len(data)
    list(data.images())


@examples(40)
@given(st.data())
def test_manifests_and_groups(folder, data):
    paths = st.sampled_from(["bar/0.png", "box/1.png", "post/2.png"])
    (folder / "t.csv").write_bytes(table(data, {"path": paths, "label": CELLS, "subject": CELLS}))
    with refused_or_read():
        use(read_dataset(folder / "t.csv", within=[folder]))
    with refused_or_read():
        use(read_dataset(folder / "bar", groups=folder / "t.csv"))


@examples(40)
@given(st.data())
def test_tables(folder, data):
    numbers = st.sampled_from(["1", "2.5", "-3e2", "1.234"])
    (folder / "t.csv").write_bytes(table(data, {"a": numbers, "y": numbers}))
    with refused_or_read():
        cases = training_cases(folder / "t.csv", "y", ())
        assert np.isfinite(cases.source).all()
        assert cases.targets is None or np.isfinite(cases.targets).all()


@examples(10)
@given(st.data())
def test_workbooks(folder, data):
    with zipfile.ZipFile(io.BytesIO(workbook(A=[["a", "y"], [1, 2.5], [3, 4]]))) as book:
        files = {name: book.read(name) for name in book.namelist()}
    name = data.draw(st.sampled_from(sorted(x for x in files if "sheet" in x or "book" in x)))
    (folder / "t.xlsx").write_bytes(zipped(files | {name: damage(data, files[name])}))
    with refused_or_read():
        training_cases(folder / "t.xlsx", "y", ())


@examples(40)
@given(st.data())
def test_coco(folder, data):
    content = {
        "images": [{"id": 1, "file_name": "bar/0.png", "width": 16, "height": 16}] * 2,
        "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 3, 4], "iscrowd": 0}],
        "categories": [{"id": 2, "name": "bar"}],
    }
    (folder / "c.json").write_text(json.dumps(change(data, content)))
    with refused_or_read():
        scenes = read_coco(folder / "c.json")
        use(scenes.images)
        assert np.isfinite([box for x in scenes.boxes.values() for _, box in x]).all()


@examples(40)
@given(st.data(), st.lists(st.lists(CELLS, max_size=3), max_size=4), st.booleans())
def test_archives(folder, data, paths, as_zip):
    files = {"/".join([*parts, "1.png"]): PNG for parts in paths}
    (folder / "set").write_bytes(damage(data, zipped(files) if as_zip else tarred(files)))
    with refused_or_read():
        use(read_dataset(folder / "set"))


@examples(20)
@given(
    st.data(),
    st.sampled_from(KINDS),
    st.integers(0, 3),
)
def test_arrays(folder, data, kind, count):
    files = {}
    for name, array in ("x", np.ones((count, 4, 4), "u1")), ("y", np.arange(count).astype(kind)):
        np.save(buffer := io.BytesIO(), array)
        files[f"{name}.npy"] = damage(data, buffer.getvalue())
    (folder / "set.npz").write_bytes(zipped(files))
    with refused_or_read():
        use(read_dataset(folder / "set.npz"))


@examples(20)
@given(st.data(), st.sampled_from(["figure-v1.zip", "figure-v2.zip"]))
def test_figure_archives(folder, data, fixture):
    with zipfile.ZipFile(FIXTURES / fixture) as archive:
        files = {x: archive.read(x) for x in archive.namelist() if x.endswith((".json", ".npz"))}
    name = data.draw(st.sampled_from(sorted(files)))
    if name.endswith(".json"):
        files[name] = json.dumps(change(data, json.loads(files[name])))
    else:
        files[name] = damage(data, files[name])
    (folder / "f.zip").write_bytes(zipped(files))
    with refused_or_read():
        archive = read_archive(folder / "f.zip")
        assert all(isinstance(block, Block) for block in archive.blocks)


LINKED = "sample method map maps target against opacity threshold colours adjusted preset auto"
LINKS = {
    "explore": f"{LINKED} original stretch",
    "what_if": "sample method change strength angle",
    "latent": "sample layer tau views delta preset",
    "regression": "model x0 x1 x2",
    "learn": "lesson present",
}


@examples(3)
@given(st.data(), st.sampled_from(sorted(LINKS)))
def test_links(data, page):
    values = st.sampled_from(["1", "0.5", "7", "belief", "gradcam", "digit-7", "0to1"]) | CELLS
    opened(page, **data.draw(st.dictionaries(st.sampled_from(LINKS[page].split()), values)))
