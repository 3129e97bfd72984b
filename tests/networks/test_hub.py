"""Progress while a backbone is fetched, from a stand-in for the hub's client."""

import threading

import huggingface_hub
import pytest

from uncertainty_core.networks import hub


@pytest.fixture
def half_way(monkeypatch, tmp_path):
    """The download stays at half of 8 MB until this event is set."""
    seen = threading.Event()

    def download(_repository, _file, tqdm_class):
        with tqdm_class(total=8e6) as bar:
            bar.update(4e6)
            assert seen.wait(30)
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return seen


def test_a_page_is_told_the_size_and_how_far_it_is(half_way):
    reports = []

    def progress(stage, done):
        reports.append((stage, done))
        if done:
            half_way.set()

    hub.download("nobody/nothing", progress)
    assert reports[-1] == ("Downloading nobody/nothing from Hugging Face, once (8 MB)", 0.5)


def test_a_script_gets_a_bar_on_stderr_even_without_a_terminal(half_way, capsys):
    half_way.set()
    hub._download("nobody/nothing")
    out, err = capsys.readouterr()
    assert (out, "Downloading nobody/nothing:  50%" in err) == ("", True)
