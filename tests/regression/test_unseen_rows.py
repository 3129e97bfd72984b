"""What a model learnt from is never measured as if it were new to it."""

import pandas as pd
import pytest

from tests.regression.test_regressors import rows
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.training.split import hold_out


@pytest.mark.parametrize("share", [0, 0.25])
def test_the_training_table_is_evaluated_on_its_test_rows_or_refused(run, tmp_path, share):
    own, odd, recipe, model = (tmp_path / x for x in ("own.csv", "odd.csv", "r.toml", "model"))
    rows(400, 0).to_csv(own, index=False)
    (rows(100, 1) + 3).to_csv(odd, index=False)
    recipe.write_text(f"epochs = 1\ntest_share = {share}")
    assert run("train", own, "--target", "price", "--recipe", recipe, "--out", model)[0] == 0
    sets = "--id", own, "--ood", odd
    code, _, said = run("evaluate", "ood", "--model", model, *sets, "--out", tmp_path / "out")
    if share:
        counts = pd.read_csv(tmp_path / "out/summary.csv").groupby("set")["count"].max()
        assert counts["own"] == counts["odd"]  # the same share of 100 rows each, and not of 400
    else:
        assert (code, "trained and calibrated on all of own" in said) == (2, True)


def test_an_image_that_is_listed_twice_is_on_one_side_of_a_split():
    data = Dataset("set", tuple(Item(f"{n % 40}.png", None, "cat") for n in range(80)))
    rest, held = ({item.name for item in part.items} for part in hold_out(data, 0.25, 0))
    assert (len(rest), len(held)) == (30, 10)
