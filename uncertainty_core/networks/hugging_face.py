"""Image networks of transformers. Only settings and safetensors are fetched, and never code."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import nn

from uncertainty_core.errors import InputError, reason
from uncertainty_core.networks import hub

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"


def has_head(repository: str) -> bool:
    """Whether it classifies. This fetches no weights."""
    kinds = _config(repository).get("architectures") or ()
    return any("ForImageClassification" in kind for kind in kinds)


def pretrained_network(repository: str) -> nn.Module:
    """The classifier, or else the feature extractor, with its weights."""
    library = _transformers(repository)
    kind = library.AutoModelForImageClassification if has_head(repository) else library.AutoModel
    folder = _file(repository, hub.FILE).parent
    # Left to itself, a config may name attention code on the hub.
    options = {"use_safetensors": True, "attn_implementation": "eager"}
    return _loaded(kind, repository, folder, **options).float().eval()


def input_format(repository: str) -> dict[str, Any]:
    """A recipe's ``size``, ``mean`` and ``std``, from its image processor if it has one."""
    library, size = _transformers(repository), _config(repository).get("image_size", 224)
    try:
        folder = _file(repository, PREPROCESSOR).parent
    except InputError:
        return {"size": (size, size) if isinstance(size, int) else tuple(size)}
    given = _loaded(library.AutoImageProcessor, repository, folder).to_dict()
    if given.get("do_flip_channel_order"):
        raise InputError(
            f"{repository} takes its colours as BGR. Put it in a module that reverses the "
            "channels, and pass that to uc.wrap."
        )
    sides = dict(given.get("crop_size" if given.get("do_center_crop") else "size") or {})
    size = tuple(
        sides.get(axis) or sides.get("shortest_edge") or 224 for axis in ("height", "width")
    )
    unit = 255 * (given.get("rescale_factor", 1 / 255) if given.get("do_rescale", True) else 1)
    mean, std = (
        tuple(round(value / unit, 8) for value in (values if given.get("do_normalize") else plain))
        for values, plain in ((given.get("image_mean", ()), [0]), (given.get("image_std", ()), [1]))
    )
    return {"size": size, "mean": mean, "std": std}


def _config(repository: str) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(_file(repository, CONFIG).read_bytes())
    if not config.keys() & {"image_size", "num_channels", "pretrained_cfg", "auto_map"}:
        raise InputError(f"{repository} is no image classifier or backbone. Choose one that is.")
    return config


def _file(repository: str, name: str) -> Path:
    """From the folder that a network in hand was loaded from, or from the hub."""
    if not Path(repository).is_dir() and re.fullmatch(hub.REPOSITORY, repository):
        return hub.file(repository, name)
    if not Path(repository, name).is_file():
        raise InputError(f"{repository} has no {name}. Save the whole model there.")
    return Path(repository, name)


def _transformers(repository: str) -> Any:
    if not find_spec("transformers"):
        raise InputError(
            f"{repository} needs transformers. "
            'Install it with: pip install "doubtmap[transformers]"'
        )
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _loaded(kind: Any, repository: str, folder: Path, **options: Any) -> Any:
    try:
        return kind.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, KeyError, ImportError, RuntimeError) as error:
        raise InputError(
            f"transformers cannot load {repository} ({reason(error)}), and Doubtmap runs no code "
            "from the hub. Load it yourself, and pass it to uc.wrap or uc.adapt."
        ) from error
