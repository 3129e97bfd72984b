"""Join a Ray cluster, or start one on this computer."""

import os
import socket
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from uncertainty_core.errors import InputError, reason

CPUS_PER_REPLICA = 4
SECONDS_TO_ANSWER = 5


@dataclass(frozen=True)
class Replicas:
    """How many copies of a model the cluster takes, and what each gets."""

    count: int
    cpus: int
    gpus: int


def connect(address: str) -> Replicas:
    """A replica per GPU; or without any, one per few cores, and at least two."""
    if not find_spec("ray"):
        raise InputError('--ray needs Ray. In the checkout of Doubtmap, run: pip install ".[ray]"')
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":  # Ray reads this on import. Despite its name, it means loopback alone.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if not ray.is_initialized():
        _start() if address == "local" else _join(address)
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if gpus := sum(int(node.get("GPU", 0)) for node in nodes):
        return Replicas(gpus, cpus=1, gpus=1)
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cores:
        raise InputError(f"The Ray cluster at {address} has no workers. Start some.")
    each = max(1, min(CPUS_PER_REPLICA, min(cores), sum(cores) // 2))
    return Replicas(sum(count // each for count in cores), each, gpus=0)


def _start() -> None:
    from unittest import mock

    import ray
    from ray._private.node import Node

    # Even with statistics and the dashboard off, Ray's API server asks the clouds' metadata
    # addresses where it is running. Nothing here needs that server.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            logging_level="error",
            log_to_driver=False,
            _system_config={"automatic_object_spilling_enabled": False},  # uploads stay off disk
        )


def _join(address: str) -> None:
    import ray

    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            if not place.port:
                raise ValueError("it has no port")
            socket.create_connection((place.hostname, place.port), SECONDS_TO_ANSWER).close()
        ray.init(address, logging_level="error", log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({reason(error)}). Give its head as HOST:PORT, "
            "or use --ray local."
        ) from error
