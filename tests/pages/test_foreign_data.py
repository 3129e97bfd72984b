"""Clothes that are numbered like digits, under the digit model, without a browser."""

import numpy as np
import pytest

from tests.helpers import fashion_mnist
from tests.pages.driver import opened
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.server.catalogue import Catalogue
from uncertainty_core.server.jobs import SERVER


@pytest.fixture(autouse=True)
def clothes(monkeypatch, tmp_path):
    """Even their file has the model's name."""
    items = read_dataset(fashion_mnist()).part("test").items[:180]
    x, y = (
        np.stack([to_bytes(each.read().pixels) for each in items]),
        [int(each.label) for each in items],
    )
    np.savez(tmp_path / "mnist.npz", x_train=x[:30], y_train=y[:30], x_test=x[30:], y_test=y[30:])
    for name, value in vars(Catalogue()).items():
        monkeypatch.setattr(SERVER.catalogue, name, value)
    SERVER.catalogue.offer([], [str(tmp_path / "mnist.npz")], None)


def said(app):
    return " ".join(each.value for each in (*app.markdown, *app.caption))


def click(app, label):
    assert not next(each for each in app.button if each.label == label).click().run().exception


def test_the_data_set_page_shows_its_decision_and_can_be_overruled():
    app = opened("dataset", model="mnist")
    assert ("% correct" in said(app), "Taken as foreign" in said(app)) == (False, True)
    click(app, "Treat as its own")
    assert "% correct" in said(app)
    click(app, "Let Doubtmap decide")
    assert "% correct" not in said(app)


def test_they_become_a_reference_only_when_asked():
    app = opened("latent", model="mnist", sample="sneaker", tau="0.1")
    assert (app.selectbox(key="tau").disabled, app.selectbox(key="tau").value) == (True, 0.05)
    assert "times the reference" in app.header[0].value
    click(app, "Treat as its own")
    assert not app.selectbox(key="tau").disabled


def test_their_label_is_not_called_the_true_one():
    app = opened("explore", model="mnist")
    click(app, "Show this image")
    assert ("in a foreign set" in said(app), "True label" in said(app)) == (True, False)
