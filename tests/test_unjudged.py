"""A model that cannot judge familiarity calls nothing familiar or unfamiliar."""

import json
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch

import uncertainty_core as uc
from pages.parts.results.scan import doubt_scatter
from tests.helpers import ROOT
from tests.test_own_networks import IMAGES, logits_model, small
from uncertainty_core.analysis.score import share_unfamiliar
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.progress import silent
from uncertainty_core.review.case import Case, read_case
from uncertainty_core.review.tables import slices_table, worklist_table
from uncertainty_core.tasks.classification.scan import scan_dataset, scan_figure
from uncertainty_core.tasks.detection.figures import detection_story
from uncertainty_core.tasks.regression.estimate import explain_case
from uncertainty_core.tasks.regression.figures import regression_story

pytestmark = pytest.mark.filterwarnings("ignore:.*(no ordinary images|held out for calibration)")


@pytest.fixture(scope="module", params=[0, 20], ids=["no images", "too few"])
def model(request):
    return logits_model(small(), list(IMAGES[: request.param]) or None)


def test_results_tables_and_manifests_leave_the_flag_empty(model, tmp_path):
    table, result = uc.score(model, IMAGES[:3]), uc.explain(model, IMAGES[0])
    assert table.unfamiliar.isna().all()
    assert table[table.unfamiliar].empty
    assert table[~table.unfamiliar].empty
    assert result.latent.unfamiliar is None
    assert uc.sweep(model, IMAGES[0], frames=2).table.unfamiliar.isna().all()
    result.save(tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["result"]["unfamiliar"] is None


def test_a_scan_and_its_plots_say_that_familiarity_is_not_judged(model):
    scan = scan_dataset(model, read_dataset(list(IMAGES[:5])))(None)
    assert scan.summary() == "5 images scored, familiarity not judged."
    assert [x.name for x in doubt_scatter(scan.table).data] == ["familiarity not judged"]
    (chart,) = scan_figure(model, scan).blocks[-1].charts
    assert [len(x.x) for x in chart.series] == [5]


def test_a_volume_is_read_and_its_tables_leave_the_flag_empty(model):
    y, x = np.mgrid[-1:1:32j, -1:1:32j]
    volume = uc.read_volume(nifti_of(np.stack([(x**2 + y**2 < 0.6) * (2 + x)] * 6, -1)))
    case = Case(volume, read_case(model, volume))
    assert slices_table(case).unfamiliar.isna().all()
    assert worklist_table([case], []).unfamiliar.isna().all()
    assert "as familiar" not in case.reading.summary()
    assert "familiar" not in case.reading.about_slice(case.reading.by_doubt()[0])


def nifti_of(values):
    return nibabel.Nifti1Image(values.astype("f4"), np.eye(4)).to_bytes()


def test_nor_does_a_regressor_or_a_detector_judge():
    wine = uc.load_model(ROOT / "models" / "wine")
    wine = replace(wine, calibration=replace(wine.calibration, held_out=torch.zeros(5)))
    rows = pd.DataFrame([{column.name: column.typical for column in wine.spec.columns}])
    table = uc.score(wine, rows)
    assert table.unfamiliar.isna().all()
    assert share_unfamiliar(table) == "familiarity not judged"
    row, _ = explain_case(wine, torch.tensor(rows.to_numpy("f4")), silent)
    assert regression_story(wine, row).startswith("The model puts")
    assert detection_story(table) == "The detector finds 1 object."


@pytest.mark.parametrize(("count", "points"), [(12_000, [11_900, 100]), (70_000, [1, 1])])
def test_the_plot_leaves_no_image_out_and_has_the_rarer_kind_on_top(count, points):
    unfamiliar = np.arange(count) >= 100
    table = pd.DataFrame({"image": "a", "label": "b", "unfamiliar": unfamiliar, "p_value": 0.5})
    table = table.assign(vacuity=unfamiliar / 2, dissonance=0.0, correct=pd.NA)
    below, above = doubt_scatter(table.astype({"correct": "boolean"})).data
    assert [len(below.x), len(above.x)] == points
    assert (above.name, above.x[0], above.customdata[0][0]) == ("familiar", 0, 0)
