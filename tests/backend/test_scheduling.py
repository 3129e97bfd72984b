"""Many visitors at once. Events order the threads, so that no test depends on speed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import ROOT, hook_count, until
from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.options import Options
from uncertainty_core.backend import keys, queue, shared
from uncertainty_core.backend.queue import VISITOR
from uncertainty_core.backend.shared import Backend, Busy
from uncertainty_core.inputs.image import Image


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
def backend():
    return Backend()


@pytest.fixture
def mnist(backend):
    return backend.model("mnist", ROOT / "models" / "mnist")


@pytest.fixture
def ask():
    """Call a function in a thread of its own, as a visitor."""
    with ThreadPoolExecutor(40) as pool:
        yield lambda visitor, function, *arguments, **options: pool.submit(
            lambda: (VISITOR.set(visitor), function(*arguments, **options))[1]
        )


@contextmanager
def occupied(backend, model, ask):
    """Somebody has the model's turn, until the block ends."""
    started, release = threading.Event(), threading.Event()
    ask("holder", backend.run, lambda *_, **__: (started.set(), release.wait(60)), model)
    started.wait(60)
    try:
        yield
    finally:
        release.set()


def test_a_short_job_waits_for_one_chunk_however_many_long_ones_there_are(
    backend, mnist, ask, work_for
):
    order, short = [], []

    def long(_model, name, progress):
        for chunk in count():
            if "short" in order:
                return
            order.append(name)
            work_for({"a": 0.01, "b": 0.0113, "c": 0.0127}[name])  # equal times would tie
            until(lambda: backend.local.queue.waiting() >= 2 or "short" in order)
            if (name, chunk) == ("a", 3):
                order.append("arrives")
                short.append(ask("d", backend.run, lambda *_, **__: order.append("short"), mnist))
                until(lambda: backend.local.queue.waiting() == 3)
            progress("working", 0)

    with occupied(backend, mnist, ask):
        jobs = [ask(name, backend.run, long, mnist, name) for name in "abc"]
        until(lambda: backend.local.queue.waiting() == 3)
    assert [job.exception() for job in jobs] == [None] * 3
    assert order[order.index("arrives") + 1] == "short"


def test_a_job_of_many_small_chunks_does_not_wait_before_each(backend, mnist, ask, work_for):
    order = []

    def short(_model, progress):
        for _ in range(10):
            order.append("short")
            progress("working", 0)

    def long(_model, progress):
        job = ask("short", backend.run, short, mnist)
        until(lambda: backend.local.queue.waiting() == 1)
        while not job.done():
            work_for(0.5)
            order.append("long")
            progress("working", 0)

    assert not ask("long", backend.run, long, mnist).exception()
    assert order[:11] == ["long"] + ["short"] * 10


def test_a_visitor_gains_nothing_by_sending_many_jobs(backend, mnist, ask, work_for):
    order = []

    def job(_model, name, progress):
        order.append(name)
        work_for(0.005)

    with occupied(backend, mnist, ask):
        jobs = [ask("greedy", backend.run, job, mnist, "greedy") for _ in range(5)]
        until(lambda: backend.local.queue.waiting() == 5)
        jobs.append(ask("modest", backend.run, job, mnist, "modest"))
        until(lambda: backend.local.queue.waiting() == 6)
    assert not any(job.exception() for job in jobs)
    assert order.index("modest") == 1


def test_identical_requests_are_computed_once_even_if_the_first_gives_up(backend, mnist, ask):
    calls, waiting, leave = [], set(), threading.Event()

    def job(_model, progress):
        calls.append(1)
        return object()

    def first(*_):
        waiting.add("first")
        if leave.is_set():
            raise GaveUp

    with occupied(backend, mnist, ask):
        leader = ask("first", backend.compute, job, mnist, progress=first)
        until(lambda: waiting)
        others = [
            ask(name, backend.compute, job, mnist, progress=lambda *_, x=name: waiting.add(x))
            for name in "abcde"
        ]
        until(lambda: len(waiting) == 6)
        assert backend.local.queue.waiting() == 1
        leave.set()
        assert isinstance(leader.exception(), GaveUp)
    assert (len({id(each.result()) for each in others}), len(calls)) == (1, 1)


def test_small_requests_share_a_pass_and_each_gets_its_own_result(backend, mnist, torn, ask):
    images = [Image(np.roll(torn.pixels, shift, 1)) for shift in range(-6, 6)]
    options = [Options(threshold=0.3 if n % 4 == 0 else 0.1) for n in range(12)]
    with occupied(backend, mnist, ask):
        asked = zip(images, options, strict=True)
        jobs = [ask(str(n), backend.explain, mnist, *each) for n, each in enumerate(asked)]
        until(lambda: backend.local.queue.waiting() == 12)
    results = [job.result() for job in jobs]
    assert backend.local.batches.taken_along == 12 - 2
    for image, own, result in zip(images, options, results, strict=True):
        alone = explain_fitted(mnist, image, own)
        assert result.origin.options.threshold == own.threshold
        np.testing.assert_allclose(result.maps.vacuity, alone.maps.vacuity, atol=1e-5)
        np.testing.assert_allclose(result.opinion.belief, alone.opinion.belief, atol=1e-5)


def test_a_request_that_fails_in_a_batch_fails_alone(backend, seven, ask):
    model, bright = uc.load_model("mnist"), Image(np.ones((28, 28), np.float32))

    def refuse(_module, inputs):
        if (inputs[0].flatten(1).amin(1) > 0).any():
            raise RuntimeError("too bright")

    model.network.register_forward_pre_hook(refuse)
    with occupied(backend, model, ask):
        images = seven, bright, Image(seven.pixels[:, ::-1].copy())
        jobs = [ask(str(n), backend.explain, model, x, Options()) for n, x in enumerate(images)]
        until(lambda: backend.local.queue.waiting() == 3)
    assert [bool(job.exception()) for job in jobs] == [False, True, False]
    assert (jobs[0].result().label, backend.jobs) == ("7", 0)


def test_a_job_can_be_cancelled_while_it_waits(backend, mnist, seven, ask):
    with occupied(backend, mnist, ask):
        job = ask("gone", backend.explain, mnist, seven, Options(), progress=give_up)
        assert isinstance(job.exception(), GaveUp)
        assert (backend.local.queue.waiting(), backend.jobs) == (0, 1)


def test_a_full_queue_says_busy_at_once_but_still_recalls(
    backend, mnist, seven, torn, ask, monkeypatch
):
    monkeypatch.setattr(shared, "MAX_JOBS", 1)
    backend.explain(mnist, seven, Options())
    with occupied(backend, mnist, ask):
        assert isinstance(ask("a", backend.explain, mnist, torn, Options()).exception(), Busy)
        assert ask("a", backend.explain, mnist, seven, Options()).result().label == "7"
    until(lambda: not backend.jobs)
    assert ask("a", backend.explain, mnist, torn, Options()).result().label == "9"


def test_models_and_results_are_evicted_within_their_budgets(mnist, torn, monkeypatch):
    monkeypatch.setattr(keys, "MODEL_BYTES", int(1.5 * keys.size_of(mnist)))
    backend, folder = Backend(result_bytes=300_000), ROOT / "models" / "mnist"
    first = backend.model("mnist", folder)
    large = backend.model("svhn", folder.with_name("svhn"))
    assert backend.model("svhn", folder.with_name("svhn")) is large
    mnist = backend.model("mnist", folder)
    assert mnist is not first
    for shift in range(20):
        backend.explain(mnist, Image(np.roll(torn.pixels, shift, 0)), Options())
    assert 1 < len(backend.results.cache) < 20
    assert backend.results.cache.currsize <= 300_000
    assert hook_count(mnist.network) == 0
