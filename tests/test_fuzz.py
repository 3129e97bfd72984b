"""Whatever a reader is given, it answers or raises an ``InputError`` of one line.

Refusing everything would not pass: a seed and its harmless variants must be read as the test
says, and so must a stated share of the mutants, which is under half of the usual one.

DOUBTMAP_FUZZ=100 runs a hundred times as many examples, and new ones each time.
"""

import io
import json
import os
import tarfile
import zipfile

import numpy as np
import PIL.Image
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
from uncertainty_core.inputs.image import to_bytes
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


def fuzz(path, read, *, harmless, expected, mutant, count, least_read):
    """Write each of ``harmless``, and ``count`` draws of ``mutant``, to ``path``, and read it."""
    for content in harmless:
        path.write_bytes(content)
        with capture_warnings():
            np.testing.assert_equal(read(path), expected)
    refusals = []

    @examples(count)
    @given(st.data())
    def attempt(data):
        path.write_bytes(mutant(data))
        try:
            with capture_warnings():
                read(path)
            refusals.append(None)
        except InputError as error:
            refusals.append(str(error))

    attempt()
    assert not [message for message in refusals if message and "\n" in message]
    assert refusals.count(None) / len(refusals) >= least_read


def rarely(data):
    return data.draw(st.integers(0, 9)) == 9


def damage(data, content):
    """A few bytes replaced, put in or taken out, or none."""
    for _ in range(data.draw(st.integers(0, 2))):
        start = data.draw(st.integers(0, len(content)))
        gone = data.draw(st.sampled_from([0, 1, 1, 4, len(content)]))
        content = content[:start] + data.draw(st.binary(max_size=4)) + content[start + gone :]
    return content


def change(data, value):
    """``value`` with one of its parts replaced or taken out."""
    if not value or not isinstance(value, dict | list) or rarely(data):
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value = value.copy()
    value[key] = change(data, value[key])
    if rarely(data):
        del value[key]
    return value


def table(data, columns):
    """Mostly sound, so that the readers get beyond the header."""
    extra = st.sampled_from(["split", "subject", "Y", "t-1", "t1", "index", "slices", "frame"])
    columns = columns | {data.draw(extra | CELLS): CELLS for _ in range(2) if rarely(data)}
    rows = [list(columns)]
    for _ in range(0 if rarely(data) else data.draw(st.integers(1, 4))):
        rows.append([data.draw(CELLS if rarely(data) else usual) for usual in columns.values()])
    text = "\n".join(map(data.draw(st.sampled_from(",;\t")).join, rows))
    encoding = data.draw(st.sampled_from(["utf-8", "utf-16", "cp1252"]))
    return damage(data, text.encode(encoding, "replace"))


def saved_every_way(*rows):
    """The same table with each delimiter, line end and encoding, and with blank lines."""
    ways = [(",", "\n", "utf-8"), (";", "\r\n", "utf-8-sig"), ("\t", "\n\n", "utf-16")]
    return [end.join(map(gap.join, rows)).encode(encoding) for gap, end, encoding in ways]


def zipped(files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def packed_every_way(files):
    return [zipped(files), zipped(dict(reversed(files.items())), zipfile.ZIP_DEFLATED)]


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def contents(data):
    """Each readable image's label, subject and pixels."""
    assert len(data.classes) <= len(data)
    return [(item.label, item.subject, to_bytes(image.pixels)) for item, image in data.images()]


def stored(folder, name):
    return np.asarray(PIL.Image.open(folder / name))


def numbers_in(path):
    cases = training_cases(path, "y", ())
    assert np.isfinite(cases.source).all()
    assert cases.targets is None or np.isfinite(cases.targets).all()
    return cases.source, cases.targets


def test_manifests(folder):
    paths = st.sampled_from(["bar/0.png", "box/1.png", "post/2.png"])
    fuzz(
        folder / "t.csv",
        lambda path: contents(read_dataset(path, within=[folder])),
        harmless=saved_every_way(["path", "label", "subject"], ["box/1.png", "é", "7"]),
        expected=[("é", "7", stored(folder, "box/1.png"))],
        mutant=lambda data: table(data, {"path": paths, "label": CELLS, "subject": CELLS}),
        count=100,
        least_read=0.25,
    )


def test_groups(folder):
    paths = st.sampled_from(["bar/0.png", "0.png", "box/1.png"])
    subjects = st.sampled_from(WORDS)
    fuzz(
        folder / "t.csv",
        lambda path: contents(read_dataset(folder / "bar", groups=path)),
        harmless=saved_every_way(["path", "subject"], ["box/1.png", "8"], ["bar/0.png", "7"]),
        expected=[(None, "7", stored(folder, "bar/0.png"))],
        mutant=lambda data: table(data, {"path": paths, "subject": subjects}),
        count=100,
        least_read=0.12,
    )


def test_tables(folder):
    numbers = st.sampled_from(["1", "2.5", "-3e2", "1.234"])
    fuzz(
        folder / "t.csv",
        numbers_in,
        harmless=saved_every_way(["a", "y"], ["1", "2.5"], ["-3e2", "4"]),
        expected=([[1], [-300]], [2.5, 4]),
        mutant=lambda data: table(data, {"a": numbers, "y": numbers}),
        count=100,
        least_read=0.1,
    )


def test_workbooks(folder):
    seed = workbook(A=[["a", "y"], [1, 2.5], [3, 4]])
    files = unzipped(seed)

    def mutant(data):
        name = data.draw(st.sampled_from(sorted(x for x in files if "sheet" in x or "book" in x)))
        return zipped(files | {name: damage(data, files[name])})

    fuzz(
        folder / "t.xlsx",
        numbers_in,
        harmless=[seed, *packed_every_way(files)],
        expected=([[1], [3]], [2.5, 4]),
        mutant=mutant,
        count=40,
        least_read=0.1,
    )


def test_coco(folder):
    seed = {
        "images": [{"id": 1, "file_name": "bar/0.png", "width": 16, "height": 16}] * 2,
        "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 3, 4], "iscrowd": 0}],
        "categories": [{"id": 2, "name": "bar"}],
    }
    variant = seed | {"info": {}, "categories": [{"id": "2", "name": "bar "}]}

    def read(path):
        scenes = read_coco(path)
        assert np.isfinite([box for x in scenes.boxes.values() for _, box in x]).all()
        return contents(scenes.images), list(scenes.boxes.values())

    fuzz(
        folder / "c.json",
        read,
        harmless=[json.dumps(seed).encode(), json.dumps(variant, indent=1).encode("utf-16")],
        expected=([(None, None, stored(folder, "bar/0.png"))] * 2, [[("bar", (1, 2, 4, 6))]] * 2),
        mutant=lambda data: json.dumps(change(data, seed)).encode(),
        count=100,
        least_read=0.04,
    )


def test_archives(folder):
    seed = {"cat/1.png": PNG, "dog/1.png": PNG}

    def mutant(data):
        paths = data.draw(st.lists(st.lists(CELLS, max_size=3), max_size=4))
        pack = data.draw(st.sampled_from([zipped, tarred]))
        return damage(data, pack({"/".join([*parts, "1.png"]): PNG for parts in paths}))

    fuzz(
        folder / "set",
        lambda path: contents(read_dataset(path)),
        harmless=[*packed_every_way(seed), tarred(seed), tarred(seed | {".DS_Store": b"\0"})],
        expected=[("cat", None, np.eye(8)), ("dog", None, np.eye(8))],
        mutant=mutant,
        count=100,
        least_read=0.2,
    )


def test_arrays(folder):
    def files(kind, count):
        arrays = {"x": np.ones((count, 4, 4), "u1"), "y": np.arange(count).astype(kind)}
        np.savez(buffer := io.BytesIO(), **arrays)
        return unzipped(buffer.getvalue())

    def mutant(data):
        seed = files(data.draw(st.sampled_from(KINDS)), data.draw(st.integers(0, 3)))
        name = data.draw(st.sampled_from(sorted(seed)))
        return zipped(seed | {name: damage(data, seed[name])})

    fuzz(
        folder / "set.npz",
        lambda path: contents(read_dataset(path)),
        harmless=[zipped(files(kind, 2)) for kind in ("u1", "f4", "i8", "U2", "S2")],
        expected=[("0", None, np.ones((4, 4))), ("1", None, np.ones((4, 4)))],
        mutant=mutant,
        count=100,
        least_read=0.05,
    )


@pytest.mark.parametrize("fixture", ["figure-v1.zip", "figure-v2.zip"])
def test_figure_archives(folder, fixture):
    seed = (FIXTURES / fixture).read_bytes()
    files = {name: x for name, x in unzipped(seed).items() if name.endswith((".json", ".npz"))}

    def read(path):
        archive = read_archive(path)
        assert all(isinstance(block, Block) for block in archive.blocks)
        return dict(archive.arrays)

    def mutant(data):
        name = data.draw(st.sampled_from(sorted(files)))
        if name.endswith(".json"):
            return zipped(files | {name: json.dumps(change(data, json.loads(files[name])))})
        return zipped(files | {name: damage(data, files[name])})

    fuzz(
        folder / "f.zip",
        read,
        harmless=[seed, *packed_every_way(files)],
        expected=dict(np.load(io.BytesIO(files["arrays.npz"]))),
        mutant=mutant,
        count=100,
        least_read=0.03,
    )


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
