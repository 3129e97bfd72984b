"""Against a real Ray cluster on this computer."""

import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

import uncertainty_core as uc
from tests.helpers import write_shapes
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.sweep import SweepRequest, sweep
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.server.cluster.connect import connect
from uncertainty_core.server.jobs import Server
from uncertainty_core.tasks.classification.scan import scan_dataset
from uncertainty_core.tasks.protocol import ScoreOptions


@pytest.fixture(scope="module")
def replicas():
    yield connect("local")
    import ray

    ray.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_shapes(tmp_path_factory.mktemp("set"), 130)
    (folder / "box" / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    return folder


def workers(name):
    """Our own cluster's processes that run the class ``name``."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * (name in " ".join(process.cmdline()[:1]))
    return found


def test_a_local_cluster_listens_on_loopback_and_has_no_reporting_server(replicas):
    family = psutil.Process().children(recursive=True)
    sockets = [each for each in psutil.net_connections("tcp") if each.status == "LISTEN"]
    hosts = {each.laddr.ip for each in sockets if each.pid in {child.pid for child in family}}
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert not [x for x in family if x.is_running() and "dashboard.py" in " ".join(x.cmdline())]


def test_an_archives_scan_equals_the_local_one_though_a_worker_is_killed(
    replicas, mnist, folder, tmp_path
):
    from uncertainty_core.server.cluster.scan import score_on_cluster

    archive, killed = shutil.make_archive(tmp_path / "set", "tar", folder), []

    def slowly():
        """So that blocks are still being worked on when the first arrives."""
        data = read_dataset(archive)
        return data.of(
            replace(x, read=lambda x=x: time.sleep(0.02) or x.read()) for x in data.items
        )

    def kill_once(_stage, _done):
        if not killed:
            killed.append(workers("_Scorer")[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    options = ScoreOptions(scorer=partial(score_on_cluster, replicas, slowly))
    there = scan_dataset(mnist, slowly(), options, kill_once)(None)
    here = scan_dataset(mnist, read_dataset(folder))(None)
    pd.testing.assert_frame_equal(there.table, here.table, atol=1e-4)
    assert (len(there.table), len(killed), there.notes) == (390, 1, here.notes)


def test_jobs_give_the_local_results_and_outlive_a_replica(replicas, mnist, torn):
    from uncertainty_core.server.cluster.runner import RayRunner

    server, stages = Server(), []
    server.runner = RayRunner(replicas)
    for method in ("fullgrad", "ig"):
        there, here = (
            server.explain(mnist, torn, Options(method=method)),
            uc.explain(mnist, torn, method),
        )
        np.testing.assert_allclose(there.maps.dissonance, here.maps.dissonance, atol=1e-5)
    with pytest.raises(uc.InputError, match=r"^A blend needs a second image"):
        server.cached(sweep, mnist, torn, SweepRequest(change="blend"))

    def endless(_model, progress):
        while True:
            time.sleep(0.01)
            progress(str(os.getpid()), 0)

    def kill_then_leave(stage, _done):
        if stage.isdecimal() and stage not in stages:
            stages.append(stage)
            if len(stages) == 2:
                raise KeyboardInterrupt
            assert int(stage) in [each.pid for each in workers("Replica")]
            os.kill(int(stage), signal.SIGKILL)

    with pytest.raises(KeyboardInterrupt):
        server.run(endless, mnist, progress=kill_then_leave)
    assert server.run(lambda model, progress: model.classes, mnist) == mnist.classes


def test_a_cluster_that_is_not_there_gets_one_line(replicas, run, folder, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    with socket.socket() as ours:  # bound, so that nobody else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        code, _, err = run("scan", folder, "--model", "mnist", "--ray", address)
    assert (code, "No Ray cluster answers" in err) == (2, True)
