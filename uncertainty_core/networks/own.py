"""A user's network, in whatever form it was stored, as one that takes hooks and gradients."""

import copy
from collections import OrderedDict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from uncertainty_core.errors import InputError, reason

COMPILED = "_orig_mod"
"""Where ``torch.compile`` keeps the network. It shows in the names of a state dict."""


def checked(network: object) -> nn.Module:
    if not isinstance(network, nn.Module):
        raise InputError(f"A {type(network).__name__} is not a network. Pass a torch.nn.Module.")
    if any(isinstance(module, torch.jit.ScriptModule) for module in network.modules()):
        raise InputError(
            "The network is TorchScript, or a part of it is, and such layers cannot be watched. "
            "Build the torch.nn.Module that it was made from, load its state_dict(), and pass that."
        )
    if any(".quantized" in type(module).__module__ for module in network.modules()):
        raise InputError("The network is quantised, and has no gradients. Pass the float one.")
    return network


def is_plain(network: nn.Module) -> bool:
    """Whether maps can be made of ``network`` as it is, with no ``working_copy``."""
    return not any(hasattr(module, COMPILED) for module in network.modules()) and not any(
        each.is_inference() or (each.is_floating_point() and each.itemsize < 4)
        for each in (*network.parameters(), *network.buffers())
    )


def working_copy(network: nn.Module) -> nn.Module:
    """A copy in float32 and evaluation mode, and not compiled."""
    # weight_norm, spectral_norm and pruning leave a computed weight, which refuses to be copied.
    computed = {
        id(value): value.detach().clone()
        for module in checked(network).modules()
        for value in vars(module).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        twin = copy.deepcopy(getattr(network, COMPILED, network), computed)
    except (TypeError, RuntimeError, RecursionError) as error:
        raise InputError(
            f"The network cannot be copied ({reason(error)}), and Doubtmap works on a copy. "
            "Take out what is no part of its forward pass, such as a logger or an open file."
        ) from error
    for name, module in reversed(list(twin.named_modules())):
        if name and hasattr(module, COMPILED):
            twin.set_submodule(name, getattr(module, COMPILED))
    return twin.float().eval()


def load_state(network: nn.Module, state: Mapping[str, Tensor], strict: bool = True) -> None:
    """Load plain tensors. MNASNet, for one, also wants the versions that come with a state dict."""
    versioned = OrderedDict(state)
    vars(versioned).update(vars(network.state_dict()))
    network.load_state_dict(versioned, strict)
