"""Sets by name, with torchvision pointed at a server of our own on loopback."""

import gzip
import hashlib
import socket
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from torchvision.datasets import MNIST

from tests.helpers import shapes
from uncertainty_core import InputError, read_image
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.read import read_dataset

IMAGES = shapes(2)[0]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    served, resources = tmp_path / "served", []
    served.mkdir()
    for name, _ in MNIST.resources:
        array = IMAGES if "images" in name else np.arange(6, dtype=np.uint8)
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (served / name).write_bytes(gzip.compress(header + array.tobytes()))
        resources.append((name, hashlib.md5((served / name).read_bytes()).hexdigest()))
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
    monkeypatch.setattr(MNIST, "resources", resources)
    monkeypatch.setenv("DOUBTMAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield served
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_only_on_request_and_with_progress(mirror):
    with pytest.raises(InputError, match="--download"):
        read_dataset("MNIST")
    reports = []
    read_dataset("mnist", download=True, progress=lambda *report: reports.append(report))
    assert reports[-1] == ("Downloading MNIST", 1)
    test = read_dataset("mnist").part("test")
    assert test.classes == tuple("012345")
    assert test.items[3].read().digest == read_image(IMAGES[3]).digest


def test_a_cut_off_download_leaves_nothing_behind(mirror, tmp_path):
    last = mirror / MNIST.resources[-1][0]
    last.write_bytes(last.read_bytes()[:-5])
    with pytest.raises(InputError, match="cut off"):
        read_dataset("mnist", download=True)
    assert not any((tmp_path / "cache" / "datasets").iterdir())


def test_being_offline_gets_a_clear_message(mirror, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{closed.getsockname()[1]}/"])
        with pytest.raises(InputError, match="offline"):
            read_dataset("mnist", download=True)


@pytest.mark.parametrize("name", named.SOURCES)
def test_torchvision_takes_each_sets_arguments_and_an_emptied_copy_is_called_damaged(name, mirror):
    named._folder(name).mkdir(parents=True)
    with pytest.raises(InputError, match="damaged") as caught:
        read_dataset(name)
    assert "not found" in str(caught.value.__cause__)
