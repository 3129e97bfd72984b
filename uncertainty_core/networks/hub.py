"""Pretrained weights from the Hugging Face hub."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from uncertainty_core.errors import InputError
from uncertainty_core.parameters import Record
from uncertainty_core.progress import Progress

FILE = "model.safetensors"
REPOSITORY = r"^\w[\w.-]*/\w[\w.-]*$"


class HubWeights(Record):
    """A repository's weights file, pinned by its digest."""

    repository: Annotated[str, Field(pattern=REPOSITORY)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def is_cached(repository: str) -> bool:
    """Whether the weights can be had without the network."""
    return _cached(repository) is not None


def fetch(repository: str, sha256: str | None = None) -> tuple[dict[str, Tensor], HubWeights]:
    """A repository's weights."""
    path = file(repository, FILE)
    content = path.read_bytes()
    found = HubWeights(repository=repository, sha256=hashlib.sha256(content).hexdigest())
    damaged = InputError(
        f"This computer's copy of {repository} is cut short, damaged or another version. "
        f"Delete {path.resolve()} to download it again."
    )
    if sha256 not in (None, found.sha256):
        raise damaged
    try:
        return load(content), found
    except SafetensorError as error:
        raise damaged from error


def file(repository: str, name: str) -> Path:
    """The hub is contacted only if this computer has no copy."""
    return _cached(repository, name) or _download(repository, name=name)


def _cached(repository: str, name: str = FILE) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, name)
    return Path(path) if isinstance(path, str) else None


def download(repository: str, progress: Progress) -> None:
    """Make sure that this computer has a copy, and report on the way in the caller's thread."""
    bars: list[Any] = []
    workers = ThreadPoolExecutor(1)
    job = workers.submit(lambda: _cached(repository) or _download(repository, bars))
    workers.shutdown(wait=False)  # if the caller gives up, the download still ends up in the cache
    while wait([job], timeout=0.1).not_done:
        done, total = (bars[0].n, bars[0].total or 0) if bars else (0, 0)
        stage = f"Downloading {repository} from Hugging Face, once"
        progress(f"{stage} ({total / 1e6:.0f} MB)" if total else stage, done / (total or 1))
    job.result()


def _download(repository: str, watched: list[Any] | None = None, name: str = FILE) -> Path:
    """Progress bars go on stderr, or else unseen into ``watched``."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            # The hub's own would stay hidden without a terminal, or once a detector is loaded.
            options.pop("name", None)
            options |= {"desc": f"Downloading {repository}", "mininterval": 1}
            options["disable"] = name != FILE
            super().__init__(**options, file=None if watched is None else io.StringIO())
            if watched is not None:
                watched.append(self)

    try:
        return Path(hf_hub_download(repository, name, tqdm_class=Bar))
    except Exception as error:  # the client's network errors share no base class
        if name != FILE:
            raise InputError(
                f"{repository} is no folder here, and no image model with a {name} could be "
                "downloaded under that name from the Hugging Face hub. Check the name and the "
                "connection."
            ) from error
        raise InputError(
            f"The pretrained weights {repository} could not be downloaded from the Hugging Face "
            "hub: it cannot be reached, does not have them as safetensors, or the download was "
            "cut off. Check the connection and try again, or use a model that needs no download."
        ) from error
