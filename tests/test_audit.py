import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader
from scipy.stats import binomtest
from torch import nn

import uncertainty_core as uc
from tests.helpers import SHAPES, encode, shapes
from tests.pages.driver import opened
from uncertainty_core.auditing.handover import fit_handover, labels_needed, upper_bound

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")


def scores(beliefs, unfamiliar=False):
    return pd.DataFrame({"belief": beliefs, "unfamiliar": unfamiliar})


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_bound_is_clopper_and_pearsons(count, share):
    errors = int(share * count)
    expected = binomtest(errors, count, alternative="less").proportion_ci(0.95).high
    assert upper_bound(np.array(errors), np.array(count)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("floor", [0, 0.012, 0.021])
def test_the_true_error_breaks_the_limit_in_under_one_audit_of_twenty(floor):
    """An image of belief b is wrong with a chance of floor + 0.3 (1 − b)⁴."""
    random, broken, shares = np.random.default_rng(0), 0, []
    for _ in range(300):
        beliefs = random.random(3000)
        wrong = random.random(3000) < floor + 0.3 * (1 - beliefs) ** 4
        shares.append(max(0, 1 - fit_handover(scores(beliefs), wrong, 0.02).least_belief))
        broken += shares[-1] > 0 and floor + 0.06 * shares[-1] ** 4 > 0.02
    assert broken <= 15
    assert floor or np.mean(shares) > 0.62  # the limit is reached at 0.76


def test_it_takes_149_labels_for_2_percent_and_ties_are_not_parted():
    accepted = [
        fit_handover(scores(np.ones(n)), np.zeros(n, bool), 0.02).accepted for n in (148, 149)
    ]
    assert (accepted, labels_needed(0.02)) == ([0, 149], 149)
    assert fit_handover(scores(np.ones(900)), np.arange(900) >= 800, 0.02).accepted == 0


@pytest.fixture(scope="module")
def model(trained_bundle):
    return uc.load_model(trained_bundle)


@pytest.fixture(scope="module")
def audited(model):
    """Rows 0 and 1 are mislabelled. The last 30 are noise, and then stripes."""
    images, labels = shapes(120, seed=7)
    labels[:2], random = labels[1::-1].copy(), np.random.default_rng(0)
    images[-30:] = random.integers(0, 256, (30, 16, 16))
    images[-10:] = random.integers(200, 256, (10, 16, 16)) * (np.arange(16) % 4 < 2)
    return images, uc.audit(model, (images, labels), error=0.05)


def test_the_rule_accepts_most_and_nothing_unfamiliar(model, audited):
    images, audit = audited
    table = uc.score(model, images)
    accepted = audit.accepts(table)
    assert accepted.tolist() == audit.table["accepted"].tolist()
    assert (accepted.mean() > 0.7, accepted[table["unfamiliar"]].any()) == (True, False)
    pd.testing.assert_frame_equal(audit.table[table.columns], table)


def test_wrong_labels_rank_first_and_look_alikes_share_a_group(audited):
    table = audited[1].table
    assert set(table["label_doubt"][:-30].nlargest(2).index) == {0, 1}
    assert ((table["group"] < 0) == ~table["unfamiliar"]).all()
    noise, stripes = (set(table["group"][x]) for x in (slice(-30, -10), slice(-10, None)))
    assert (noise, len(stripes), stripes & {0, -1}) == ({0}, 1, set())


def test_the_report_answers_four_questions_on_two_pages(audited, tmp_path):
    audited[1].export(tmp_path / "audit.pdf")
    first, second = (each.extract_text() for each in PdfReader(tmp_path / "audit.pdf").pages)
    for words in ("take over", "at most 5%", "likelier bar", "Group 0"):
        assert words in " ".join(first.split())
    assert all(x in second for x in SHAPES)


def test_few_labels_or_none_or_no_calibration_are_said(model):
    images, labels = shapes(10, seed=7)
    few, none = uc.audit(model, (images, labels)), uc.audit(model, images)
    assert ("at least 149 labelled" in repr(few), few.table["accepted"].any()) == (True, False)
    assert (none.table["label_doubt"].isna().all(), set(none.mean_maps)) == (True, set(SHAPES))
    form = model.spec.preprocessing.model_dump(include={"size", "mean", "std"})
    bare = uc.wrap(model.network, output="logits", classes=model.classes, **form)
    audit = uc.audit(bare, shapes(60, seed=7), error=0.1)
    assert ("by confidence alone" in repr(audit), audit.table["accepted"].all()) == (True, True)


def test_a_subject_counts_once(model, shapes_folder, tmp_path):
    paths = [x.relative_to(shapes_folder) for x in shapes_folder.rglob("*.png")]
    rows = {"path": paths, "subject": np.arange(len(paths)) % 12}
    pd.DataFrame(rows).to_csv(tmp_path / "subjects.csv", index=False)
    assert uc.audit(model, shapes_folder, 0.1).table["accepted"].any()
    audit = uc.audit(model, shapes_folder, 0.1, groups=tmp_path / "subjects.csv")
    assert ("subject counts once" in repr(audit), audit.table["accepted"].any()) == (True, False)


def test_a_planted_mark_is_the_peak_of_its_class_and_is_flagged():
    images, labels = shapes(60)
    images[labels == "box"] = shapes(60, seed=1)[0][::3]  # bars, which only the mark tells apart
    images[labels == "box", :2, -2:] = 255
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 3))
    optimiser, truth = torch.optim.Adam(network.parameters(), 0.01), torch.arange(180) % 3
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(torch.tensor(images)[:, None] / 255), truth).backward()
        optimiser.step()
    model = uc.wrap(network, output="logits", size=16, classes=SHAPES)
    audit = uc.audit(model, (images, labels))
    row, column = np.unravel_index(audit.mean_maps["box"].argmax(), (16, 16))
    assert (row < 2, column >= 14, audit.shortcuts) == (True, True, ["box"])


def test_the_command_writes_both_files_and_spares_another_sets(
    run, trained_bundle, shapes_folder, tmp_path
):
    flags = "--model", trained_bundle, "--out", tmp_path / "out"
    code, out, _ = run("audit", shapes_folder, *flags, "--error", "0.05")
    assert (code, "Whenever an image is unfamiliar" in out) == (0, True)
    assert len(pd.read_csv(tmp_path / "out" / "audit.csv")) == 240
    (tmp_path / "one.png").write_bytes(encode(shapes(1)[0][0]))
    assert "another input" in run("audit", tmp_path / "one.png", *flags)[2]
    assert run("audit", tmp_path / "one.png", *flags, "--force")[0] == 0
    assert "give 0.02" in run("audit", shapes_folder, *flags, "--error", "2")[2]


def test_the_data_set_page_asks_the_four_questions():
    questions = [each.value for each in opened("dataset", model="mnist").subheader]
    assert sum(each.endswith("?") for each in questions) == 4
