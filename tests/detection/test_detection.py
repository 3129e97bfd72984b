"""The meta-model on a detector made for the test, whose errors are known; then on DETR."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES, encode
from uncertainty_core.errors import capture_warnings
from uncertainty_core.hub import HubWeights
from uncertainty_core.inputs.coco import read_coco
from uncertainty_core.inputs.image import Crop, Image
from uncertainty_core.tasks.detection.detector import (
    BANDS,
    EDGES,
    BoxFeatures,
    Detections,
    detect,
    match,
)
from uncertainty_core.tasks.detection.figures import detection_figure, drawn


class Squinting:
    """Finds the one lit rectangle, and places it worse the dimmer it is."""

    labels = ("thing",)
    source = HubWeights(repository="tests/squinting", sha256="0" * 64)

    def __init__(self, *_):
        self.network = nn.Identity()

    def find(self, pixels, _side):
        picture = torch.tensor(pixels)
        rows, columns = (picture > (picture.max() + picture.min()) / 2).nonzero().T
        if not len(rows):
            return Detections(
                torch.zeros(0, 4), torch.zeros(0), torch.zeros(0).long(), [picture[None, None]]
            )
        corners = torch.stack(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        ).float()
        noise = torch.randn(4, generator=torch.Generator().manual_seed(int(1e3 * picture.sum())))
        off = corners + noise * 4 * (1 - picture.max())
        return Detections(
            off[None], torch.tensor([0.9]), torch.tensor([0]), [picture.expand(1, 8, -1, -1)]
        )


def scene(brightness, left=10, top=12, side=24):
    pixels = np.zeros((48, 64), np.uint8)
    pixels[top : top + side, left : left + side] = brightness
    return pixels


def write_scenes(folder, count):
    random, content = np.random.default_rng(0), {"images": [], "annotations": []}
    (folder / "images").mkdir()
    for n in range(count):
        left, top, side = random.integers([4, 4, 20], [30, 16, 28]).tolist()
        (folder / "images" / f"{n}.png").write_bytes(
            encode(scene(random.integers(40, 250), left, top, side))
        )
        content["images"].append({"id": n, "file_name": f"{n}.png", "width": 64, "height": 48})
        content["annotations"].append(
            {"image_id": n, "category_id": 7, "bbox": [left, top, side, side]}
        )
    (folder / "boxes.json").write_text(
        json.dumps(content | {"categories": [{"id": 7, "name": "Square"}]})
    )
    return folder / "boxes.json"


@pytest.fixture
def squinting(monkeypatch):
    for module in ("train", "task"):
        monkeypatch.setattr(f"uncertainty_core.tasks.detection.{module}.Detr", Squinting)


def test_bands_follow_the_errors_and_the_boxes_never_move(run, squinting, tmp_path):
    coco, bundle = write_scenes(tmp_path, 300), tmp_path / "m"
    assert "--rename" in run("train", coco, "--out", bundle)[2]
    (tmp_path / "r.toml").write_text("feature_dropout = 0\nepochs = 40")
    flags = "--rename", "Square=thing", "--recipe", tmp_path / "r.toml", "--out", bundle
    assert run("train", coco, *flags)[0] == 0
    images = [scene(235), scene(60), scene(0), scene(200, side=3)]
    table = uc.score(uc.load_model(bundle), images).set_index("image")
    assert list(table.index) == [0, 1, 3]
    for index in table.index:
        own = Squinting().find(uc.read_image(images[index]).pixels, 0).corners[0]
        assert table.loc[index, list(EDGES)].tolist() == own.tolist()
    before, after = table[BANDS[:4]].mean(axis=1), table[BANDS[4:]].mean(axis=1)
    assert before[1] > 2 * before[0]
    assert (after >= before).all()
    assert (table["unfamiliar"][3], after[3] > 2 * before[3]) == (True, True)
    flags = "--model", bundle, "--folds", 2, "--severity", 1, "--out", tmp_path / "figures.csv"
    assert run("evaluate", "detection", coco, *flags)[0] == 0
    figures = pd.read_csv(tmp_path / "figures.csv").set_index(["images", "method", "measure"])
    assert figures["low"]["Clean", "Meta-model", "Pearson r"] > 0.4
    assert figures["value"]["Clean", "Meta-model", "calibration error"] < 0.15
    assert figures["boxes"]["Crop and resize"].min() > 250


def test_a_true_box_goes_to_the_surest_detection_of_its_class():
    corners = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 9], [0, 0, 10, 10], [20, 20, 30, 30]])
    seen = BoxFeatures(corners, torch.tensor([0.8, 0.9, 1, 1]), torch.tensor([0, 0, 1, 0]), corners)
    truth = torch.tensor([[0.0, 0, 10, 10], [26, 20, 36, 30]])
    rows, found = match(seen, truth, torch.tensor([0, 0]))
    assert (rows.tolist(), found.tolist()) == ([1], truth[:1].tolist())


def test_a_band_is_drawn_as_wide_as_it_is():
    box = dict(zip(EDGES, (200, 200, 600, 600), strict=True)) | dict.fromkeys(BANDS, 20)
    picture = drawn(
        np.zeros((800, 800), np.float32), pd.DataFrame([box | {"unfamiliar": False}]), ""
    )
    assert np.flatnonzero(picture[400].any(1)).tolist() == [*range(180, 220), *range(580, 620)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bbox"', '"box"', "not COCO JSON"),
        ('"category_id": 7', '"category_id": 1', "annotation 1"),
        (".png", ".jpg", "None of the images"),
        ('{"id": 1,', '{"id": 0,', 'image id 0 to both "0.png" and "1.png"'),
    ],
)
def test_a_bad_annotation_file_says_what_is_wrong(tmp_path, old, new, message):
    coco = write_scenes(tmp_path, 2)
    coco.write_text(coco.read_text().replace(old, new))
    with pytest.raises(uc.InputError, match=message):
        read_coco(coco)


def test_an_annotation_file_as_tools_save_it_and_the_boxes_that_it_loses(tmp_path):
    coco = write_scenes(tmp_path, 4)
    clean, content = list(read_coco(coco).boxes.values()), json.loads(coco.read_text())
    first, crowd, flat, shares = content["annotations"]
    first["image_id"], crowd["iscrowd"], flat["bbox"][2] = "0", 1, 0
    shares["bbox"] = [0.1, 0.1, 0.5, 0.5]
    content["images"][0]["file_name"] = ".\\0.png"
    coco.write_text(json.dumps(content).replace("Square", "Square "), "utf-16")
    with capture_warnings() as notes:
        scenes = read_coco(coco)
        assert len(list(scenes.images.images())) == 4
    assert list(scenes.boxes.values())[:3] == [clean[0], [], []]
    causes = "crowd: annotation 2", "no area: annotation 3", "edge: annotation 4"
    assert all(cause in note for cause, note in zip(causes, notes, strict=True))


def test_boxes_found_in_a_small_copy_are_exported_in_the_files_pixels(squinting):
    model, pixels = uc.load_model(FIXTURES / "detector-v2"), uc.read_image(scene(235)).pixels
    copy = Image(pixels, crop=Crop((96, 192), (0, 0, 96, 192)))
    found = detect(model, copy)
    exported = detection_figure(model, copy, found).tables["boxes"]
    zooms = (exported[[*EDGES, *BANDS]] / found[[*EDGES, *BANDS]]).iloc[0]
    assert zooms.tolist() == pytest.approx([3, 2] * 6)


def test_a_version_2_detector_gives_its_frozen_answers(squinting):
    found = uc.score(uc.load_model(FIXTURES / "detector-v2"), [scene(235), scene(60)])
    expected = pd.read_csv(FIXTURES / "detector-v2.csv")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-3, check_dtype=False)


def test_the_bundled_model_finds_detrs_own_boxes(detr_weights):
    from transformers import pipeline

    model = uc.load_model("pedestrians", "cpu")
    (ours,) = uc.score(model, [SAMPLES / "astronaut.png"]).itertuples()
    processor = type(model.adapter._processor)(size={"shortest_edge": 400, "longest_edge": 666})
    plain = pipeline(
        "object-detection", model.adapter.network, image_processor=processor, device="cpu"
    )
    (theirs,) = plain(str(SAMPLES / "astronaut.png"), threshold=0.7)
    assert ours.label == theirs["label"] == "person"
    assert [getattr(ours, edge) for edge in EDGES] == pytest.approx(
        list(theirs["box"].values()), abs=1
    )
