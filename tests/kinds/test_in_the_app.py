"""Each kind of model on the pages."""

import pytest

import uncertainty_core as uc
from tests.helpers import SHAPES, shapes
from tests.kinds.test_members import made, with_dropout
from tests.pages.driver import opened
from uncertainty_core.server.catalogue import Catalogue
from uncertainty_core.server.jobs import SERVER

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")
KINDS = {
    "ensemble": (2, {}),
    "dropout": (1, {"dropout": 3}),
    "labels": (1, {"output": "multilabel"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_page_takes_it(kind, tmp_path, monkeypatch):
    count, options = KINDS[kind]
    networks = [made(with_dropout, seed) for seed in range(count)]
    form = {"output": "logits", "size": 16, "classes": SHAPES} | options
    uc.wrap(networks, shapes(20)[0], **form).save(tmp_path / kind)
    monkeypatch.setattr(SERVER, "catalogue", Catalogue())
    SERVER.catalogue.offer([tmp_path], [], with_dropout)
    for page in (
        "explore",
        "compare",
        "sweeps",
        "deletion",
        "regions",
        "latent",
        "dataset",
        "models",
    ):
        app = opened(page, frames="3")
        assert (app.header[0].value != "", [each.value for each in app.error]) == (True, []), page
    assert app.header[0].value == kind
