"""Classes and fields may be renamed, but a figure archive keeps the names that it stores."""

import json
from dataclasses import fields

import pytest
from pydantic import TypeAdapter

from tests.helpers import FIXTURES
from uncertainty_core.figures.requests import AnyRequest
from uncertainty_core.figures.storage.archive import _TYPES, Manifest, from_version_2

STORED = json.loads((FIXTURES / "figure-v2-names.json").read_text())
REQUESTS = json.loads((FIXTURES / "figure-v3-requests.json").read_text())


def test_the_manifest_and_the_blocks_keep_their_names():
    assert [x.alias or name for name, x in Manifest.model_fields.items()] == STORED["manifest"]
    found = {tag: [x.name for x in fields(kind)] for tag, kind in _TYPES.items()}
    found["Row"].remove("in_grid"), found["Panel"].remove("corner")  # version 3 added these
    assert found == STORED["blocks"]


@pytest.mark.parametrize("stored", REQUESTS, ids=lambda stored: stored["kind"])
def test_each_request_is_read_and_written_as_it_was_stored(stored):
    assert TypeAdapter(AnyRequest).validate_python(stored).model_dump(mode="json") == stored


def test_requests_of_version_2_are_migrated():
    assert [from_version_2(each) for each in STORED["requests"]] == REQUESTS


@pytest.mark.parametrize("stored", STORED["requests"][:4], ids=lambda stored: stored["kind"])
def test_what_version_2_showed_overrules_what_it_computed(stored):
    shown = {"threshold": 0.3, "adjusted_maps": True, "over_original": True}
    text = json.dumps(from_version_2(stored | {"shown": shown}))
    assert '"threshold": 0.3, "adjusted_maps": true' in text
    assert ('"over_original": true' in text) == (stored["kind"] != "sweep")
