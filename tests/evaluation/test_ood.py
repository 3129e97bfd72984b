"""``doubtmap evaluate ood``, on a model of shapes against noise."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pypdf
import pytest

import uncertainty_core as uc
from tests.helpers import FIXTURES, shapes, write_shapes
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evaluation.report import read_report
from uncertainty_core.evaluation.sets import JudgedSet, RivalOutcome
from uncertainty_core.evaluation.summary import summarise
from uncertainty_core.figures.content.evaluations import corruption_table, evaluation_figure
from uncertainty_core.progress import silent
from uncertainty_core.tasks.classification import evaluate as images


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("sets"), np.random.default_rng(0)
    write_shapes(folder / "shapes", 30, seed=9)
    (x, y), (x_test, y_test) = shapes(400, seed=8), shapes(30, seed=9)
    (folder / "many").mkdir()  # enough for CLEAR as printed
    np.savez(folder / "many/shapes.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    for name, density in (("specks", 0.1), ("fog", 1)):
        pixels = random.integers(0, 256, (40, 16, 16)) * (random.random((40, 16, 16)) < density)
        np.savez(folder / f"{name}.npz", x_test=pixels.astype(np.uint8), y_test=np.zeros(40, int))
    return folder


@pytest.fixture
def evaluate(run, trained_bundle, sets):
    def evaluate(*flags, own="shapes", foreign=("specks.npz", "fog.npz")):
        data = "--id", sets / own, "--ood", *(sets / name for name in foreign)
        return run("evaluate", "ood", "--model", trained_bundle, *data, *flags)

    return evaluate


def test_it_reports_every_set_and_method_and_writes_every_format(evaluate, tmp_path):
    flags = "--attack", "fgsm:0.2", "--corruptions", "--ablate", "delta", "--ablate", "layer"
    code, out, _ = evaluate(*flags, "--attacked", 8, "--out", tmp_path, own="many/shapes.npz")
    report = read_report("saved", (tmp_path / "evaluation.json").read_bytes())
    assert (code, "specks, FGSM (ε = 0.2): attacked foreign, n = 8" in out) == (0, True)
    assert report.sets["shapes, FGSM (ε = 0.2)"].kind == "attacked own"
    table = pd.read_csv(tmp_path / "summary.csv").set_index(["set", "method"])
    assert table["AUROC"]["fog", "CLEAR default"] > 0.99
    assert table["accuracy"]["shapes", "EDL"] == table["accuracy"]["shapes", "CLEAR paper"] > 0.9
    assert table["NLL"]["shapes", "δ = 10"] == table["NLL"]["shapes", "CLEAR paper"]
    assert table["NLL"]["shapes", "δ = 1"] < table["NLL"]["shapes", "δ = 50"]
    areas = pd.read_csv(tmp_path / "intervals.csv").query("measure == 'AUROC' and method == 'EDL'")
    assert (areas["score"].nunique(), (areas["low"] < areas["high"]).any()) == (5, True)
    corrupted = corruption_table(report, "CLEAR default")
    assert corrupted["Severity 5"].mean() > corrupted["Severity 1"].mean()
    assert "Risk and coverage" in pypdf.PdfReader(tmp_path / "figure.pdf").pages[0].extract_text()
    assert r"CLEAR default &" in (tmp_path / "summary.tex").read_text()


def test_an_interrupted_run_resumes_with_the_same_figures(evaluate, monkeypatch, tmp_path):
    calls, judge = [], images.judge

    def counted(*arguments, **options):
        calls.append(1)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return judge(*arguments, **options)

    monkeypatch.setattr(images, "judge", counted)
    runs = [evaluate("--out", tmp_path / name) for name in ("whole", "cut", "cut")]
    assert [code for code, *_ in runs] == [0, 130, 0]
    assert (len(calls), "Resumed: 3 batches" in runs[2][2]) == (6 + 4 + 3, True)
    whole, resumed = (
        pd.read_csv(tmp_path / x) for x in ("whole/intervals.csv", "cut/intervals.csv")
    )
    pd.testing.assert_frame_equal(*(x.query("measure != 'ms each'") for x in (whole, resumed)))


def test_the_threshold_comes_from_validation_scores_alone(mnist):
    def outcomes(*scores):
        return {
            "M": RivalOutcome({"s": np.array(scores)}, np.zeros(len(scores)), np.zeros(len(scores)))
        }

    own = JudgedSet(
        "a", "in-distribution", outcomes(1.0, 4), np.arange(2), np.zeros(2), [outcomes(1.0, 2)]
    )
    other = replace(
        own,
        name="b",
        kind="foreign",
        outcomes=outcomes(5.0, 6),
        truth=None,
        validation=[outcomes(3.0, 9)],
    )
    row = summarise([own, other], mnist, Plan(), [], silent).summary().iloc[1]
    assert (row["AUROC"], row["ID coverage"], row["coverage"]) == (1, 0.5, 0)


def test_sets_that_would_mislead_get_one_line(evaluate, sets, tmp_path):
    (tmp_path / "empty").mkdir()
    copy = shutil.copytree(sets / "shapes", tmp_path / "copy")
    for arguments, options, cause in [
        ((), {"foreign": [tmp_path / "empty"]}, "No images were found"),
        ((), {"foreign": [write_shapes(tmp_path / "few", 1)]}, "It needs 10"),
        ((), {"foreign": [copy]}, "the same images"),
        ((), {"own": "fog.npz"}, "has the labels 0"),
        (("--attack", "magic"), {}, "l2-pgd"),
        (("--attack", "fgsm:-1"), {}, "greater than 0"),
    ]:
        code, _, err = evaluate(*arguments, **options)
        assert (code, cause in err.splitlines()[-1]) == (2, True), err


def test_a_version_1_file_opens_and_others_are_refused():
    content = (FIXTURES / "evaluation-v1.json").read_bytes()
    assert (
        "CLEAR default tells specks from shapes"
        in evaluation_figure(read_report("a", content)).caption
    )
    newer = content.replace(b'"format_version":1', b'"format_version":2')
    damaged = content.replace(b'"cells"', b'"cell"')
    for bad, cause in (
        (b"\xff[", "not a saved"),
        (b"[]", "not a saved"),
        (newer, "Upgrade"),
        (damaged, "damaged"),
    ):
        with pytest.raises(uc.InputError, match=cause):
            read_report("a.json", bad)
