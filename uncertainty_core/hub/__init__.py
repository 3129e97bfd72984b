"""Pretrained weights from the Hugging Face hub."""

import hashlib
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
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
    """A repository's weights file, pinned by its digest and by the commit that has it."""

    repository: Annotated[str, Field(pattern=REPOSITORY)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    revision: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")] | None = None


def is_cached(pinned: HubWeights) -> bool:
    """Whether the weights can be had without the network."""
    return any(_cached(pinned.repository, FILE, each) for each in (pinned.revision, None))


def megabytes_to_download(repository: str) -> float | None:
    """``None`` if the weights are here already, or the hub does not say."""
    from huggingface_hub import hf_hub_download

    is_on_hub = re.fullmatch(REPOSITORY, repository) and not repository.startswith("torchvision/")
    if is_on_hub and not (Path(repository).exists() or _cached(repository, FILE, None)):
        with suppress(Exception):  # the client's network errors share no base class
            return (hf_hub_download(repository, FILE, dry_run=True).file_size or 0) / 1e6
    return None


def fetch(
    source: str | HubWeights, watched: list[Any] | None = None
) -> tuple[dict[str, Tensor], HubWeights]:
    """The weights that are pinned, or else a repository's current ones."""
    repository = source if isinstance(source, str) else source.repository
    failures = []
    for revision in [None] if isinstance(source, str) else _revisions(source):
        try:
            path = file(repository, FILE, revision, watched)
        except InputError as error:
            failures.append(error)
            continue
        content = path.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        if isinstance(source, str) or digest == source.sha256:
            with suppress(SafetensorError):
                found = HubWeights(repository=repository, sha256=digest, revision=path.parent.name)
                return load(content), found
        failures.append(
            InputError(
                f"This computer's copy of {repository} is cut short, damaged or another version. "
                f"Delete {path.resolve()} to download it again."
            )
        )
    raise failures[0]


def file(
    repository: str, name: str, revision: str | None = None, watched: list[Any] | None = None
) -> Path:
    """The hub is contacted only if this computer has no copy."""
    return _cached(repository, name, revision) or _download(repository, name, revision, watched)


def download(pinned: HubWeights, progress: Progress) -> None:
    """Make sure that this computer has a copy, and report on the way in the caller's thread."""
    bars: list[Any] = []
    workers = ThreadPoolExecutor(1)
    job = workers.submit(fetch, pinned, bars)
    workers.shutdown(wait=False)  # if the caller gives up, the download still ends up in the cache
    while wait([job], timeout=0.1).not_done:
        done, total = (bars[0].n, bars[0].total or 0) if bars else (0, 0)
        stage = f"Downloading {pinned.repository} from Hugging Face, once"
        progress(f"{stage} ({total / 1e6:.0f} MB)" if total else stage, done / (total or 1))
    job.result()


def _revisions(pinned: HubWeights) -> Iterator[str | None]:
    """Where the weights may be, those on this computer first. ``None`` is the main branch."""
    likely = dict.fromkeys([pinned.revision, None])
    yield from sorted(likely, key=lambda each: not _cached(pinned.repository, FILE, each))
    if pinned.revision is None:  # bundles before version 4 have only the digest
        from huggingface_hub import get_paths_info, list_repo_commits

        with suppress(Exception):  # the client's network errors share no base class
            for commit in list_repo_commits(pinned.repository):
                files: Any = get_paths_info(pinned.repository, FILE, revision=commit.commit_id)
                if any(each.lfs and each.lfs.sha256 == pinned.sha256 for each in files):
                    yield commit.commit_id
                    return


def _cached(repository: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, name, revision=revision)
    return Path(path) if isinstance(path, str) else None


def _download(repository: str, name: str, revision: str | None, watched: list[Any] | None) -> Path:
    """Progress bars go on stderr, or else unseen into ``watched``."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            # The hub's own would stay hidden without a terminal.
            options.pop("name", None)
            options |= {"desc": f"Downloading {repository}", "mininterval": 1}
            options["disable"] = name != FILE
            super().__init__(**options, file=None if watched is None else io.StringIO())
            if watched is not None:
                watched.append(self)

    try:
        return Path(hf_hub_download(repository, name, revision=revision, tqdm_class=Bar))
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
