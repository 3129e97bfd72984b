"""Trained weights for a backbone: the user's own file, or its library's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from uncertainty_core import hub
from uncertainty_core.bundles.architecture import RESNET_WEIGHTS, NetworkSource
from uncertainty_core.errors import InputError, reason, some
from uncertainty_core.hub import HubWeights
from uncertainty_core.hub.repository import Repository, is_timm, unfilled_weights, untrained_network
from uncertainty_core.networks.own import COMPILED, load_state


def load_weights(classifier: nn.Module, path: Path) -> None:
    """Load safetensors, or a state dict that holds nothing but tensors, for any class count."""
    state = _read_state(path)
    classifier = getattr(classifier, COMPILED, classifier)
    if getattr(classifier, "aux_logits", None) is False:  # heads that serve training alone
        state = {k: v for k, v in state.items() if not k.lower().startswith("aux")}
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise InputError(f"{path.name} holds NaN or infinite weights. Use an earlier checkpoint.")
    linear = [(name, m) for name, m in classifier.named_modules() if isinstance(m, nn.Linear)]
    if linear and f"{linear[-1][0]}.weight" in state:
        name, layer = linear[-1]
        outputs = len(state[f"{name}.weight"])
        if outputs != layer.out_features:
            resized = nn.Linear(layer.in_features, outputs, bias=layer.bias is not None)
            classifier.set_submodule(name, resized)
    expected = classifier.state_dict()
    wrong = [k for k, v in expected.items() if k not in state or state[k].shape != v.shape]
    wrong = [key for key in wrong if not key.endswith("num_batches_tracked")]
    wrong += [key for key in state if key not in expected]
    if wrong:
        raise InputError(
            f"{path.name} does not fit this architecture: {some(wrong, 3)} differ. "
            "Name the one that they were trained with, as timm/NAME or torchvision/NAME."
        )
    load_state(classifier, state, strict=False)


def load_pretrained(classifier: nn.Module, source: NetworkSource, name: str) -> HubWeights | None:
    """Load ImageNet weights, and say where on the hub they are, if they came from there."""
    if source == "torchvision":
        import torchvision

        try:
            state = torchvision.models.get_model(name, weights="DEFAULT").state_dict()
        except (OSError, RuntimeError, EOFError) as error:
            raise InputError(
                f"torchvision's weights for {name} could not be downloaded ({reason(error)}). "
                "Check the connection, or give weights of your own."
            ) from error
        load_state(classifier, {key: state[key] for key in classifier.state_dict()})
        return None
    repository = RESNET_WEIGHTS if source == "doubtmap" else timm_config(name).hf_hub_id
    if not repository:
        raise InputError(f"timm has no pretrained {name}. Give --weights or --no-pretrained.")
    state, found = hub.fetch(repository)
    unfilled = _fill(classifier, state)
    if unfilled and source == "timm":  # our own ResNets drop or change some layers
        raise unfilled_weights(repository, unfilled)
    return found


def from_repository(repository: Repository) -> tuple[nn.Module, HubWeights | None]:
    """Its network with its weights, and where on the hub they are, if they came from there."""
    state, found = (None, None) if repository.is_local else hub.fetch(repository.name)
    if not is_timm(repository.config):
        pinned = Repository(repository.name, found.revision) if found else repository
        return pinned.pretrained_network(), found
    network = untrained_network(repository.config)
    if unfilled := _fill(network, state or _read_state(repository.file(hub.FILE))):
        raise unfilled_weights(repository.name, unfilled)
    return network, found


def _fill(network: nn.Module, state: Mapping[str, Tensor]) -> list[str]:
    """Load what fits, and name what is left as it was."""
    own = network.state_dict()
    fitting = {k: v for k, v in state.items() if k in own and own[k].shape == v.shape}
    load_state(network, fitting, strict=False)
    return [key for key in own if key not in fitting and own[key].is_floating_point()]


def timm_config(name: str) -> Any:
    import timm

    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f'timm has no weights "{name}". Check the part after the dot.') from error


def _read_state(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        state = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # torch and safetensors raise many kinds
        cause = reason(error) if isinstance(error, OSError) else "damaged, or more than tensors"
        raise InputError(
            f"Cannot load {path} ({cause}). Save the network's state_dict(), or use safetensors."
        ) from error
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path.name} is not a state dict. Save the network's state_dict().")
    # torch.compile and DataParallel each put their own name before the network's.
    return {
        str(key).replace(f"{COMPILED}.", "").removeprefix("module."): tensor
        for key, tensor in state.items()
    }
