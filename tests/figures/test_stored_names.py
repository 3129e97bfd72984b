"""Classes and fields may be renamed, but a figure archive keeps the names that it stores."""

import json
from dataclasses import fields

import pytest
from pydantic import TypeAdapter

from tests.helpers import FIXTURES
from uncertainty_core.figures.storage import blocks_file
from uncertainty_core.figures.storage.archive import Manifest
from uncertainty_core.requests.reproduce import AnyRequest

STORED = json.loads((FIXTURES / "figure-v2-names.json").read_text())


def test_the_manifest_and_the_blocks_keep_their_names():
    assert [x.alias or name for name, x in Manifest.model_fields.items()] == STORED["manifest"]
    found = {tag: [x.name for x in fields(kind)] for tag, kind in blocks_file._TYPES.items()}
    assert found == STORED["blocks"]


@pytest.mark.parametrize("stored", STORED["requests"], ids=lambda stored: stored["kind"])
def test_each_request_is_read_and_written_as_it_was_stored(stored):
    assert TypeAdapter(AnyRequest).validate_python(stored).model_dump(mode="json") == stored
