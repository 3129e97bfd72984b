import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.text import Text

import uncertainty_core as uc


@pytest.mark.parametrize("kind", [list, iter, np.array, pd.Series, torch.tensor])
def test_labels_may_be_any_sequence(mnist, seven, kind):
    grid = uc.grid([uc.explain(mnist, seven)] * 2, labels=kind([123, 456]))
    assert {"123", "456"} <= {each.get_text() for each in grid.figure().findobj(Text)}


def test_one_string_is_one_label(mnist, seven):
    with pytest.raises(uc.InputError, match="2 rows and 1 labels"):
        uc.grid([uc.explain(mnist, seven)] * 2, labels="ab")
