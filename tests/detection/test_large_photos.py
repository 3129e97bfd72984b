"""A JPEG that is read at reduced size keeps its boxes in its own pixels."""

import json

import numpy as np
import pytest

import uncertainty_core as uc
from tests.detection.test_detection import Squinting, scene
from tests.helpers import FIXTURES, encode
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.coco import read_coco
from uncertainty_core.inputs.pictures import pages
from uncertainty_core.progress import silent
from uncertainty_core.tasks.detection.detector import EDGES
from uncertainty_core.tasks.detection.train import matched_boxes
from uncertainty_core.training.recipe import Recipe


@pytest.fixture
def photo(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_PIXELS", 10_000)
    monkeypatch.setattr(pages, "LARGE_PIXELS", 10_000)
    monkeypatch.setattr("uncertainty_core.tasks.detection.task.Detr", Squinting)
    large = np.kron(scene(235), np.ones((4, 4), np.uint8))
    (tmp_path / "a.jpg").write_bytes(encode(large, "JPEG", quality=100))
    return tmp_path / "a.jpg"


@pytest.mark.filterwarnings("ignore:The photo has")
def test_found_boxes_are_scaled_up(photo):
    model = uc.load_model(FIXTURES / "detector-v2")
    small, large = uc.score(model, [scene(235), photo])[list(EDGES)].to_numpy()
    np.testing.assert_allclose(large, 4 * small, atol=4)


def test_true_boxes_are_scaled_down(photo):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 256, "height": 192}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [40, 48, 96, 96]}],
        "categories": [{"id": 1, "name": "thing"}],
    }
    (path := photo.with_name("boxes.json")).write_text(json.dumps(content))
    matches = matched_boxes(
        Squinting(), 48, read_coco(path), Recipe(), lambda _, make: make(), silent
    )
    assert matches.truth.tolist() == [[10, 12, 34, 36]]
