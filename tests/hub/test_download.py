"""Progress while a backbone is fetched, from a stand-in for the hub's client."""

import hashlib
import threading

import huggingface_hub
import pytest
import torch
from safetensors.torch import save

from uncertainty_core import hub

CONTENT = save({"weight": torch.ones(1)})
PINNED = hub.HubWeights(
    repository="nobody/nothing", sha256=hashlib.sha256(CONTENT).hexdigest(), revision="a" * 40
)


@pytest.fixture
def half_way(monkeypatch, tmp_path):
    """The download stays at half of 8 MB until this event is set."""
    seen, weights = threading.Event(), tmp_path / PINNED.revision / hub.FILE
    weights.parent.mkdir()
    weights.write_bytes(CONTENT)

    def download(_repository, _file, revision, tqdm_class):
        with tqdm_class(total=8e6) as bar:
            bar.update(4e6)
            assert seen.wait(30)
        return weights

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return seen


def test_a_page_is_told_the_size_and_how_far_it_is(half_way):
    reports = []

    def progress(stage, done):
        reports.append((stage, done))
        if done:
            half_way.set()

    hub.download(PINNED, progress)
    assert reports[-1] == ("Downloading nobody/nothing from Hugging Face, once (8 MB)", 0.5)


def test_a_script_gets_a_bar_on_stderr_even_without_a_terminal(half_way, capsys):
    half_way.set()
    hub.fetch(PINNED)
    out, err = capsys.readouterr()
    assert (out, "Downloading nobody/nothing:  50%" in err) == ("", True)
