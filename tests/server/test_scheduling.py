"""Many visitors at once. Events order the threads, so that no test depends on speed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import hook_count, until
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.inputs.image import Image
from uncertainty_core.server import cache, queue
from uncertainty_core.server.jobs import Busy, Server
from uncertainty_core.server.queue import VISITOR


class GaveUp(Exception):
    pass


def give_up(*_):
    raise GaveUp


@pytest.fixture
def work_for(monkeypatch):
    """The queue's clock moves only when a job says that it has worked."""
    spent = [0.0]
    monkeypatch.setattr(queue, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    return spent.append


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def mnist(server):
    return server.catalogue.model("mnist")


@pytest.fixture
def ask():
    """Call a function in a thread of its own, as a visitor."""
    with ThreadPoolExecutor(40) as pool:
        yield lambda visitor, function, *arguments, **options: pool.submit(
            lambda: (VISITOR.set(visitor), function(*arguments, **options))[1]
        )


@contextmanager
def occupied(server, model, ask):
    """Somebody has the model's turn, until the block ends."""
    started, release = threading.Event(), threading.Event()
    ask("holder", server.run, lambda *_, **__: (started.set(), release.wait(60)), model)
    started.wait(60)
    try:
        yield
    finally:
        release.set()


def test_a_short_job_waits_for_one_chunk_however_many_long_ones_there_are(
    server, mnist, ask, work_for
):
    order, short = [], []

    def long(_model, name, progress):
        for chunk in count():
            if "short" in order:
                return
            order.append(name)
            work_for({"a": 0.01, "b": 0.0113, "c": 0.0127}[name])  # equal times would tie
            until(lambda: server.queue.waiting() >= 2 or "short" in order)
            if (name, chunk) == ("a", 3):
                order.append("arrives")
                short.append(ask("d", server.run, lambda *_, **__: order.append("short"), mnist))
                until(lambda: server.queue.waiting() == 3)
            progress("working", 0)

    with occupied(server, mnist, ask):
        jobs = [ask(name, server.run, long, mnist, name) for name in "abc"]
        until(lambda: server.queue.waiting() == 3)
    assert [job.exception() for job in jobs] == [None] * 3
    assert order[order.index("arrives") + 1] == "short"


def test_a_job_of_many_small_chunks_does_not_wait_before_each(server, mnist, ask, work_for):
    order = []

    def short(_model, progress):
        for _ in range(10):
            order.append("short")
            progress("working", 0)

    def long(_model, progress):
        job = ask("short", server.run, short, mnist)
        until(lambda: server.queue.waiting() == 1)
        while not job.done():
            work_for(0.5)
            order.append("long")
            progress("working", 0)

    assert not ask("long", server.run, long, mnist).exception()
    assert order[:11] == ["long"] + ["short"] * 10


def test_a_visitor_gains_nothing_by_sending_many_jobs(server, mnist, ask, work_for):
    order = []

    def job(_model, name, progress):
        order.append(name)
        work_for(0.005)

    with occupied(server, mnist, ask):
        jobs = [ask("greedy", server.run, job, mnist, "greedy") for _ in range(5)]
        until(lambda: server.queue.waiting() == 5)
        jobs.append(ask("modest", server.run, job, mnist, "modest"))
        until(lambda: server.queue.waiting() == 6)
    assert not any(job.exception() for job in jobs)
    assert order.index("modest") == 1


def test_identical_requests_are_computed_once_even_if_the_first_gives_up(server, mnist, ask):
    calls, waiting, leave = [], set(), threading.Event()

    def job(_model, progress):
        calls.append(1)
        return object()

    def first(*_):
        waiting.add("first")
        if leave.is_set():
            raise GaveUp

    with occupied(server, mnist, ask):
        leader = ask("first", server.cached, job, mnist, progress=first)
        until(lambda: waiting)
        others = [
            ask(name, server.cached, job, mnist, progress=lambda *_, x=name: waiting.add(x))
            for name in "abcde"
        ]
        until(lambda: len(waiting) == 6)
        assert server.queue.waiting() == 1
        leave.set()
        assert isinstance(leader.exception(), GaveUp)
    assert (len({id(each.result()) for each in others}), len(calls)) == (1, 1)


def test_a_request_that_fails_leaves_the_queue_to_the_others(server, mnist, seven, ask):
    with occupied(server, mnist, ask):
        failing = ask("a", server.run, lambda *_, **__: give_up(), mnist)
        other = ask("b", server.explain, mnist, seven, Options())
        until(lambda: server.queue.waiting() == 2)
    assert isinstance(failing.exception(), GaveUp)
    assert other.result().label == "7"
    until(lambda: not server.jobs)


def test_a_job_can_be_cancelled_while_it_waits(server, mnist, seven, ask):
    with occupied(server, mnist, ask):
        job = ask("gone", server.explain, mnist, seven, Options(), progress=give_up)
        assert isinstance(job.exception(), GaveUp)
        assert (server.queue.waiting(), server.jobs) == (0, 1)


def test_a_full_queue_says_busy_at_once_but_still_recalls(
    server, mnist, seven, torn, ask, monkeypatch
):
    monkeypatch.setattr("uncertainty_core.server.jobs.MAX_JOBS", 1)
    server.explain(mnist, seven, Options())
    with occupied(server, mnist, ask):
        assert isinstance(ask("a", server.explain, mnist, torn, Options()).exception(), Busy)
        assert ask("a", server.explain, mnist, seven, Options()).result().label == "7"
    until(lambda: not server.jobs)
    assert ask("a", server.explain, mnist, torn, Options()).result().label == "9"


def test_models_and_results_are_evicted_within_their_budgets(mnist, torn, monkeypatch):
    monkeypatch.setattr(cache, "MODEL_BYTES", int(1.5 * cache.size_of(mnist)))
    server = Server(result_bytes=300_000)
    first = server.catalogue.model("mnist")
    large = server.catalogue.model("svhn")
    assert server.catalogue.model("svhn") is large
    mnist = server.catalogue.model("mnist")
    assert mnist is not first
    for shift in range(20):
        server.explain(mnist, Image(np.roll(torn.pixels, shift, 0)), Options())
    assert 1 < len(server.results.cache) < 20
    assert server.results.cache.currsize <= 300_000
    assert hook_count(mnist.network) == 0
