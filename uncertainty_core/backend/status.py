"""What the backend is doing, for whoever runs the server."""

import psutil
import torch

from uncertainty_core.backend.device import choose_device
from uncertainty_core.backend.shared import MAX_JOBS, Backend
from uncertainty_core.backend.uploads import BYTES_IN_ALL, Uploads

Facts = dict[str, str]


def status(backend: Backend) -> dict[str, Facts]:
    """Facts by heading. None says anything about a visitor or an image."""
    device, results = choose_device(backend.device), backend.results.cache_info()
    here = backend.runner is backend.local
    queue = {"Device": str(device if here else backend.runner)}
    queue["Jobs"] = f"{backend.jobs} of {MAX_JOBS}"
    if here:
        queue["Waiting for a turn"] = f"{backend.local.queue.waiting()}"
        queue["Served in another's batch"] = f"{backend.local.batches.taken_along:,}"
    requests = results.hits + results.misses + backend.in_flight.shared
    cache = {
        "Requests": f"{requests:,}",
        "Cache hits": f"{results.hits:,} ({results.hits / max(1, requests):.0%})",
        "Shared while in flight": f"{backend.in_flight.shared:,}",
    }
    memory = {
        "This process": _megabytes(psutil.Process().memory_info().rss),
        **{
            f"{name} ({len(cache):,})": _megabytes(cache.currsize, cache.maxsize)
            for name, cache in (
                ("Models", backend.models.cache),
                ("Results", backend.results.cache),
            )
        },
        "Uploads": _megabytes(Uploads.bytes_in_all(), BYTES_IN_ALL),
    }
    module = torch.get_device_module(device)
    for counter in ("memory_allocated", "current_allocated_memory"):
        if hasattr(module, counter):
            memory["On the device"] = _megabytes(getattr(module, counter)())
    return {"Queue": queue, "Cache": cache, "Memory": memory}


def _megabytes(*sizes: int) -> str:
    return " of ".join(f"{size / 2**20:,.0f}" for size in sizes) + " MB"
