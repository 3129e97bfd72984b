"""Cut work into chunks that fit the device, and into smaller ones when memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

import torch

from uncertainty_core.errors import InputError

T = TypeVar("T")
CPU_PIXELS = 8 * 224 * 224  # larger batches are no faster, and keep others waiting
BYTES_PER_PIXEL = 4096  # of an accelerator's memory: ample for a ResNet's activations
MAX_BATCH = 256
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")


class OutOfMemory(InputError):
    """Not even the smallest chunk fits."""


def batch_size(size: Sequence[int], device: torch.device) -> int:
    """How many images of this height and width to run at once, without gradients."""
    return max(1, min(MAX_BATCH, _pixels_at_once(device) // (size[0] * size[1])))


def retry_on_out_of_memory(work: Callable[[int], T], size: int) -> tuple[T, int]:
    """``work(size)``, tried again at half the size while memory runs out; and the size that did."""
    while True:
        try:
            return work(size), size
        except (MemoryError, OutOfMemory):
            pass
        except RuntimeError as error:
            if not any(words in str(error).lower() for words in _OUT_OF_MEMORY):
                raise
        # Out here, the error no longer holds on to the tensors of the failed attempt.
        if size == 1:
            raise OutOfMemory(
                "There is not enough memory for even one image. Close other programs, or choose "
                "a smaller model or another device."
            )
        size //= 2


def in_chunks(work: Callable[[slice], T], count: int, size: int) -> Iterator[T]:
    """``work`` on ``count`` rows, ``size`` at a time, or fewer once memory has run out."""

    def from_row(start: int, rows: int) -> T:
        return work(slice(start, start + rows))

    start = 0
    while start < count:
        result, size = retry_on_out_of_memory(partial(from_row, start), min(size, count - start))
        yield result
        start += size


@cache
def _pixels_at_once(device: torch.device) -> int:
    module = getattr(torch, device.type, None)
    if module and hasattr(module, "mem_get_info"):
        return max(CPU_PIXELS, module.mem_get_info(device)[0] // BYTES_PER_PIXEL)
    if module and hasattr(module, "recommended_max_memory"):  # shared with everything else
        return max(CPU_PIXELS, module.recommended_max_memory() // 2 // BYTES_PER_PIXEL)
    return CPU_PIXELS
