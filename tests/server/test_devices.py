"""Memory, precision and the choice of a device. Whole tasks run on one in tests/standin."""

import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.modules.module import register_module_forward_pre_hook

import uncertainty_core as uc
from tests.helpers import SAMPLES, hook_count
from uncertainty_core import chunks, devices
from uncertainty_core.attribution.fullgrad import full_gradients
from uncertainty_core.attribution.protocol import ClassScore, differentiable, linearised_forward
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.optimise import optimise
from uncertainty_core.training.recipe import Recipe


def cramped(most):
    """``mnist`` on a device that has room for ``most`` images."""
    model = uc.load_model("mnist")

    def check(_module, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.network.register_forward_pre_hook(check)
    return model


@given(st.integers(0, 60), st.integers(1, 40), st.integers(1, 40))
def test_halved_chunks_cover_every_row_once_and_in_order(count, size, room):
    def work(rows):
        if rows.stop - rows.start > room:
            raise MemoryError
        return list(range(rows.start, rows.stop))

    assert [row for part in chunks.in_chunks(work, count, size) for row in part] == [*range(count)]


@pytest.mark.parametrize(
    "job",
    [
        lambda model, image: uc.explain(model, image, "ig").maps.vacuity,
        lambda model, image: uc.explain(model, image, "shap").maps.vacuity,
        lambda model, image: uc.sweep(model, image).arrays["vacuity"],
        lambda model, image: uc.region_map(model, image).table["belief"],
        lambda model, image: uc.score(model, [image] * 30)["ood_score"],
    ],
    ids=["ig", "shap", "sweep", "regions", "score"],
)
def test_out_of_memory_halves_the_chunk_and_changes_no_result(mnist, torn, job):
    model = cramped(3)
    np.testing.assert_allclose(job(model, torn), job(mnist, torn), atol=1e-4)
    assert hook_count(model.network) == 1


def test_no_room_at_all_is_a_message_and_other_errors_are_not_retried(torn):
    with pytest.raises(uc.InputError, match="not enough memory"):
        uc.explain(cramped(0), torn)
    sizes = []

    def broken(size):
        sizes.append(size)
        raise RuntimeError("shapes differ")

    with pytest.raises(RuntimeError, match="shapes differ"):
        chunks.retry_on_out_of_memory(broken, 8)
    assert sizes == [8]


def test_batches_grow_with_the_accelerators_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (device.index * 2**30, 0))
    sizes = [
        chunks.batch_size((224, 224), torch.device("cuda", gigabytes)) for gigabytes in (4, 40)
    ]
    assert chunks.batch_size((224, 224), torch.device("cpu")) < sizes[0] < sizes[1] / 5


def test_batched_class_gradients_equal_those_taken_one_by_one(mnist, torn):
    with differentiable(mnist.network):
        forward = linearised_forward(mnist.network, mnist.preprocess(torn))
        targets = [list(map(ClassScore, range(10)))]
        (looped,), (batched,) = (full_gradients(forward, targets, None, n) for n in (1, 32))
    torch.testing.assert_close(batched.maps, looped.maps, atol=1e-5, rtol=0)


def tf32():
    cudnn = torch.backends.cudnn
    return cudnn.conv.fp32_precision == "tf32" if hasattr(cudnn, "conv") else cudnn.allow_tf32


def test_tf32_is_off_while_a_folded_network_is_compared_with_its_original():
    """TF32's error is above that check's tolerance, so nothing would ever be folded on CUDA."""
    model, seen = uc.load_model("cifar10"), set()
    with register_module_forward_pre_hook(lambda *_: seen.add(tf32())):
        assert model.fast_network() is not model.module
    assert (seen, tf32()) == ({False}, True)


def test_tf32_is_off_while_maps_are_made_and_back_afterwards(torn):
    model, seen = uc.load_model("mnist"), []
    model.network.register_forward_hook(lambda *_: seen.append(tf32()))
    with differentiable(model.network):
        uc.explain(model, torn, seed=77)
        seen.append(tf32())
    assert (set(seen), tf32()) == ({False}, True)


@pytest.mark.parametrize("command", ["explain", "scan", "app"])
def test_an_absent_device_gets_one_line(run, command):
    sample = [] if command == "app" else [SAMPLES / "digit-7.png", "--model", "mnist"]
    code, _, err = run(command, *sample, "--device", "cuda:99")
    assert (code, err.count("\n")) == (2, 1)
    assert 'no device "cuda:99"' in err


@pytest.fixture
def old_card(monkeypatch):
    """Seen by torch, and too old for its kernels."""

    def trial(device):
        warnings.warn("GTX 1080 with CUDA capability sm_61 is not compatible", stacklevel=1)
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_trial", trial)
    devices.device_fault.cache_clear()
    yield
    devices.device_fault.cache_clear()


def test_a_card_that_cannot_run_is_left_under_auto_and_refused_by_name(old_card):
    with pytest.warns(UserWarning, match="sm_61.*CPU is used"):
        assert devices.choose_device().type == "cpu"
    with pytest.raises(uc.InputError, match="sm_61"):
        devices.choose_device("cuda")


def test_a_card_with_wrong_answers_is_left_and_one_with_right_ones_is_used(old_card, monkeypatch):
    for error, chosen in ((1.001, "cuda"), (1.5, "cpu")):
        devices.device_fault.cache_clear()
        answers = {"cpu": torch.ones(2), "cuda": torch.full([2], error)}
        monkeypatch.setattr(devices, "_trial", lambda x, answers=answers: answers[x.type])
        with warnings.catch_warnings(action="ignore"):
            assert devices.choose_device().type == chosen


def test_mps_keeps_the_usual_layout():
    assert devices.fast_layout(torch.device("mps")) == torch.contiguous_format
    assert devices.fast_layout(torch.device("cpu")) == torch.channels_last


def test_training_halves_what_does_not_fit_and_asks_for_repeatable_kernels():
    def weights(room):
        torch.manual_seed(0)
        head, asked = torch.nn.Linear(4, 1), []
        batch = torch.randn(8, 4), torch.randn(8, 1)

        def objective(scores, targets, _done):
            asked.append(torch.backends.cudnn.deterministic)
            if len(scores) > room:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return (scores - targets).square().mean()

        how = Recipe(epochs=3, learning_rate=0.1), TrainingRun(torch.device("cpu"))
        optimise(torch.nn.Identity(), head, lambda: [batch], 1, objective, *how)
        assert all(asked)
        return head.weight

    with pytest.warns(UserWarning, match="2 images at a time"):
        cramped_weights = weights(3)
    torch.testing.assert_close(cramped_weights, weights(8))
    assert not torch.backends.cudnn.deterministic
