import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_core import InputError
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import assign_folds, cross_validation, divide, labelled


def cohort(subjects_per_class, slices=3, split=lambda _: None):
    items = [
        Item(f"{label}/{subject}/{n}", None, str(label), f"{label}-{subject}", split(n))
        for label, count in enumerate(subjects_per_class)
        for subject in range(count)
        for n in range(slices)
    ]
    return Dataset("cohort", tuple(items))


def subjects(data):
    return {item.subject for item in data.items}


@given(st.lists(st.integers(3, 12), min_size=2, max_size=4), st.integers(0, 99), st.booleans())
def test_no_subject_is_in_two_parts_even_if_the_sets_own_split_leaks(counts, seed, leaky):
    data = cohort(counts, split=lambda n: ("test" if n == 0 else "train") if leaky else None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parts = divide(data, Recipe(seed=seed))
    three = (parts.train, parts.calibration, parts.test)
    assert len(caught) == leaky
    assert sum(len(subjects(part)) for part in three) == sum(counts)
    assert sum(map(len, three)) == len(data)
    assert all(part.classes == data.classes for part in three)


def test_folds_keep_subjects_whole_and_test_everyone_once():
    data = cohort([10, 15])
    pairs = {
        (item.subject, fold)
        for item, fold in zip(data.items, assign_folds(data, 5, 0), strict=True)
    }
    assert len(pairs) == 25
    folds = list(cross_validation(data, Recipe(folds=5)))
    assert sorted(item.name for fold in folds for item in fold.test.items) == sorted(
        i.name for i in data.items
    )
    for fold in folds:
        assert not subjects(fold.test) & (subjects(fold.train) | subjects(fold.calibration))


def test_a_sets_own_splits_are_kept():
    splits = ["train"] * 12 + ["val"] * 4 + ["test"] * 6
    data = Dataset(
        "set", tuple(Item(str(n), None, "ab"[n % 2], split=s) for n, s in enumerate(splits))
    )
    parts = divide(data, Recipe())
    assert (len(parts.train), len(parts.calibration), len(parts.test)) == (12, 4, 6)


def test_a_class_with_two_subjects_must_be_merged():
    data = cohort([9, 9, 2])
    with pytest.raises(InputError, match=r'"2" has 2.*--rename'):
        divide(data, Recipe())
    assert divide(data.renamed({"2": "1"}), Recipe()).train.classes == ("0", "1")


def test_a_partial_copy_of_the_alzheimer_set_asks_for_groups():
    items = [Item(name, None, name) for name in ("Non_Demented", "Mild_Demented")]
    with pytest.raises(InputError, match="--groups"):
        labelled(Dataset("mri", tuple(items)))
