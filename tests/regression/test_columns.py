"""Which columns and rows of a table a regressor is given."""

import io

import numpy as np
import pandas as pd
import pytest
import torch

import uncertainty_core as uc
from tests.helpers import FIXTURES, write_shapes
from uncertainty_core.clear.bins import bin_of
from uncertainty_core.errors import capture_warnings
from uncertainty_core.tasks.regression.cases import frame_cases, training_cases, uploaded_cases
from uncertainty_core.tasks.regression.estimate import with_inputs
from uncertainty_core.tasks.regression.regressor import Column, Regressor, RegressorSpec
from uncertainty_core.tasks.regression.train import train_regressor
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.recipe import Recipe


def trained_on(folder, text, target="y", ignore=()):
    (folder / "t.csv").write_text(text)
    with capture_warnings() as notes:
        return training_cases(folder / "t.csv", target, ignore), " ".join(notes)


def spec_of(*names, target="y"):
    columns = tuple(Column(name=name, low=0, typical=1, high=2) for name in names)
    return RegressorSpec(task="regression", target=target, edges=(), columns=columns)


@pytest.mark.parametrize(
    ("header", "columns", "note"),
    [
        (",a,y", ("a",), "column 1 (it has no name)"),
        ("Unnamed: 0,Unnamed: 0.1,a,y", ("a",), '"Unnamed: 0" (an index), "Unnamed: 0.1"'),
        ("index,a,y", ("a",), '"index" (an index)'),
        ("sample_id,Lipid,y", ("Lipid",), '"sample_id" (an index)'),
        ("Serial No.,a,y", ("a",), '"Serial No." (an index)'),
        ("a,index,y", ("a", "index"), ""),
        ("t-1,t1,y", ("t-1", "t1"), ""),
        ("T,t,y", ("T", "t"), "differ only in case"),
        ("Scan,Volume,Split,y", ("Scan", "Volume", "Split"), ""),
        ("Patient,a,y", ("a",), '"Patient" (each row\'s subject)'),
    ],
)
def test_which_columns_are_inputs(tmp_path, header, columns, note):
    width = header.count(",") + 1
    values = np.array([[5, 1.5, 3, 7], [2, 1.25, 4, 8]])[:, :width]
    lines = [",".join(f"{value:g}" for value in row) for row in values]
    cases, notes = trained_on(tmp_path, "\n".join([header, *lines]))
    assert (cases.columns, note in notes, bool(notes)) == (columns, True, bool(note))
    places = [header.split(",").index(name) for name in columns]
    assert cases.source.tolist() == values[:, places].tolist()


def test_a_column_never_stands_in_for_another():
    cases = uploaded_cases(spec_of("t-1", "t1", target="t_1"), "t.csv", b"T1,T-1\n1,2\n")
    assert (cases.source.tolist(), cases.targets) == ([[2, 1]], None)
    with pytest.raises(uc.InputError, match="the column t-1"):
        uploaded_cases(spec_of("t-1", "t1"), "t.csv", b"t1,y\n1,2\n")


def test_a_model_that_learnt_from_an_index_still_gets_it():
    spec, frame = spec_of("Unnamed: 0", "a"), pd.DataFrame({"Unnamed: 0": [4], "a": [0.5]})
    assert frame_cases(spec, frame).source.tolist() == [[4, 0.5]]
    assert uploaded_cases(spec, "t.csv", b"Unnamed: 0,a\n4,0.5").source.tolist() == [[4, 0.5]]


def test_a_row_without_a_target_is_not_learnt_from_but_is_scored(run, tmp_path):
    cases, notes = trained_on(tmp_path, "a,y\n5,2\n3,\n4,NA\n6,7\n")
    assert (cases.targets.tolist(), "2 rows of t with no y: 3, 4" in notes) == ([2, 7], True)
    write_shapes(tmp_path, 1)
    cases, notes = trained_on(tmp_path, "file,y\nbar/0.png,\nbox/1.png,3\n")
    assert (cases.targets.tolist(), "bar/0.png" in notes) == ([3], True)
    bundle = FIXTURES / "regressor-v2"
    table = pd.read_csv(FIXTURES / "regressor-v2.csv")
    table[uc.load_model(bundle).spec.target] = [1, None, 3, 4]
    table.to_csv(tmp_path / "t.csv", index=False)
    scores = pd.read_csv(io.StringIO(run("scan", tmp_path / "t.csv", "--model", bundle)[1]))
    assert scores["true_value"].isna().tolist() == [False, True, False, False]
    assert scores["prediction"].tolist() == pytest.approx(table["prediction"].tolist(), rel=1e-3)


def test_exported_inputs_never_replace_a_result():
    model = Regressor("m", spec_of("low", "input_low", "=a"), torch.nn.Identity(), None, None)
    table = with_inputs(model, pd.DataFrame({"low": [9.0]}), np.array([[1.0, 2, 3]]))
    assert table.iloc[0].to_dict() == {
        "low": 9,
        "input_input_low": 1,
        "input_low": 2,
        "input_=a": 3,
    }


def test_bins_share_out_the_calibration_rows_equally(tmp_path):
    random = np.random.default_rng(0)
    held_out = random.normal(3, 0.5, 50)
    targets, splits = [*random.normal(size=60), *held_out], ["train"] * 60 + ["val"] * 50
    table = pd.DataFrame({"a": random.normal(size=110), "y": targets, "split": splits})
    cases, _ = trained_on(tmp_path, table.to_csv(index=False))
    spec = train_regressor(cases, "y", Recipe(epochs=1), TrainingRun(torch.device("cpu"))).spec
    values = (torch.from_numpy(held_out) - spec.centre) / spec.spread
    assert bin_of(values, values.new_tensor(spec.edges)).bincount().tolist() == [5] * 10
