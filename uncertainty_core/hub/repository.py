"""Networks of transformers and timm, in a repository on the hub or in a folder like one.

Only settings and safetensors are read, and never code.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uncertainty_core import hub
from uncertainty_core.errors import InputError, reason, some
from uncertainty_core.networks.outputs import first_tensor
from uncertainty_core.preprocessing.processor import Processor, import_transformers

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
Config = dict[str, Any]

_OF_IMAGES = {"image_size", "num_channels", "vision_config", "auto_map"}
# Left to itself, a config may name attention code on the hub.
_NO_CODE = {"trust_remote_code": False, "attn_implementation": "eager"}


@dataclass(frozen=True)
class Repository:
    """A name on the hub, or the folder that ``save_pretrained`` or ``save_for_hf`` wrote."""

    name: str
    revision: str | None = None

    @property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().is_dir() or not re.fullmatch(hub.REPOSITORY, self.name)

    @property
    def title(self) -> str:
        """Its name, without the path of a folder."""
        own = Path(self.name).expanduser().resolve().name
        return re.sub(r"^\W|[^\w.-]", "_", own) if self.is_local else self.name

    def file(self, name: str) -> Path:
        if not self.is_local:
            return hub.file(self.name, name, self.revision)
        if not (path := Path(self.name, name).expanduser()).is_file():
            raise InputError(f"{self.name} has no {name}. Save the whole model there.")
        return path

    @cached_property
    def config(self) -> Config:
        """Without the private entries, one of which is the path that it was saved from."""
        try:
            config = dict(json.loads(self.file(CONFIG).read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
            raise InputError(f"The {CONFIG} of {self.name} is damaged. Save it again.") from error
        if not (is_timm(config) or has_head(config) or config.keys() & _OF_IMAGES):
            raise InputError(f"{self.name} is no image classifier or backbone. Choose one that is.")
        return {key: value for key, value in config.items() if not key.startswith("_")}

    @property
    def channels(self) -> int:
        return self.config.get("vision_config", self.config).get("num_channels", 3)

    @property
    def size(self) -> tuple[int, int]:
        """Of the images that it was built for."""
        size = self.config.get("vision_config", self.config).get("image_size", 224)
        return (size, size) if isinstance(size, int) else (size[0], size[1])

    @cached_property
    def processor(self) -> Processor | None:
        if is_timm(self.config):
            return timm_processor(untrained_network(self.config))
        try:
            self.file(PREPROCESSOR)
        except InputError:
            return None
        own = self.own_processor()
        settings = json.loads(own.to_json_string()) | {"image_processor_type": type(own).__name__}
        return Processor(library="transformers", settings=settings, grey=self.channels == 1)

    def own_processor(self) -> Any:
        library, folder = import_transformers(self.name), self.file(PREPROCESSOR).parent
        with self._loading(library):
            return library.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)

    def tokenizer(self) -> Any:
        library = import_transformers(self.name)
        with self._loading(library):
            options = {"revision": self.revision, "trust_remote_code": False}
            return library.AutoTokenizer.from_pretrained(self.name, **options)

    def pretrained_network(self, auto_class: str | None = None) -> Any:
        """From transformers, with its weights: by default a classifier, or a feature extractor."""
        library, folder = import_transformers(self.name), self.file(CONFIG).parent
        kind = getattr(library, auto_class or _auto_class(self.config))
        if not self.is_local:
            self.file(hub.FILE)
        with self._loading(library):
            network, loaded = kind.from_pretrained(
                folder,
                use_safetensors=True,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **_NO_CODE,
            )
        unfilled = {*loaded["missing_keys"], *(each[0] for each in loaded["mismatched_keys"])}
        if unfilled and _are_used(network.float().eval(), unfilled, (self.channels, *self.size)):
            raise unfilled_weights(self.name, unfilled)
        return network.float().eval()

    @contextmanager
    def _loading(self, library: Any) -> Iterator[None]:
        try:
            with quiet_transformers(library):
                yield
        except Exception as error:  # transformers and safetensors raise many kinds
            raise InputError(
                f"transformers cannot load {self.name} ({reason(error)}), and Doubtmap runs no "
                "code from the hub. Load it yourself, and pass it to uc.wrap or uc.adapt."
            ) from error


def is_saved_network(path: str | os.PathLike[str]) -> bool:
    return Path(path, CONFIG).expanduser().is_file()


def is_timm(config: Config) -> bool:
    return "architecture" in config


def has_head(config: Config) -> bool:
    """Whether it names classes, for a whole image or for each pixel."""
    if is_timm(config):
        return config.get("num_classes") != 0
    return _auto_class(config) != "AutoModel"


def untrained_network(config: Config) -> nn.Module:
    try:
        if not is_timm(config):
            library = import_transformers("The model")
            with quiet_transformers(library):
                settings = library.AutoConfig.for_model(**config)
                kind = getattr(library, _auto_class(config))
                return kind.from_config(settings, **_NO_CODE).float()
        import timm

        with tempfile.TemporaryDirectory() as folder:
            Path(folder, CONFIG).write_text(json.dumps(config))
            return timm.create_model(f"local-dir:{folder}", num_classes=config.get("num_classes"))
    except (RuntimeError, TypeError, LookupError, ValueError) as error:
        raise InputError(
            f"The network cannot be built from its {CONFIG} ({reason(error)}). Upgrade its "
            "library, or load it yourself and pass it to uc.wrap."
        ) from error


def timm_processor(network: Any) -> Processor:
    """For the channels and the size that it was built with, which its config may not say."""
    channels, *size = network.pretrained_cfg["input_size"]
    first = next((x for x in network.modules() if isinstance(x, nn.Conv2d)), None)
    channels = 1 if first and first.in_channels == 1 else channels
    size = getattr(getattr(network, "patch_embed", None), "img_size", None) or size
    return Processor.of_timm(network.pretrained_cfg | {"input_size": (channels, *size)})


def unfilled_weights(name: str, keys: Iterable[str]) -> InputError:
    return InputError(
        f"The weights of {name} do not fill its network, so {some(sorted(keys), 3)} would be "
        "random. Build the network as its makers did, load them, and pass it to uc.wrap."
    )


@contextmanager
def quiet_transformers(library: Any) -> Iterator[None]:
    """Without the reports and progress bars of transformers, for this block alone."""
    log = library.logging
    verbosity, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if had_bars:
            log.enable_progress_bar()


def _auto_class(config: Config) -> str:
    kinds = " ".join(config.get("architectures") or ())
    heads = ("ForImageClassification", "ForSemanticSegmentation")
    return "AutoModel" + next((head for head in heads if head in kinds), "")


@torch.no_grad()
def _are_used(network: nn.Module, keys: Iterable[str], shape: tuple[int, ...]) -> bool:
    """Whether NaN in those weights reaches the output. A pooler's does not. They become zero."""
    state = network.state_dict()
    tensors = [state[key] for key in keys if state[key].is_floating_point()]
    for each in tensors:
        each.fill_(torch.nan)
    output = first_tensor(network(torch.zeros(1, *shape)))
    for each in tensors:
        each.zero_()
    return bool(output.isnan().any())
