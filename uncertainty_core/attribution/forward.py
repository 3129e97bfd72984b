"""The forward pass that gives an opinion, and from which its attributions start."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uncertainty_core.attribution.linearised import BiasSite, Linearised
from uncertainty_core.attribution.targets import Outputs
from uncertainty_core.devices import full_precision
from uncertainty_core.networks.layers import tapped


@dataclass(frozen=True)
class Forward:
    """What ``network`` and its ``layers`` made of ``x``; for FullGrad, with graph and ``sites``."""

    network: nn.Module
    layers: Sequence[str]
    x: Tensor
    outputs: Outputs
    sites: list[BiasSite]


@contextmanager
def differentiable(network: nn.Module) -> Iterator[None]:
    """Evaluation mode, gradients and full precision. The caller's modes come back after."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    try:
        with torch.inference_mode(False), torch.enable_grad(), full_precision():
            yield
    finally:
        for module in training:
            module.training = True


def outputs_of(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Outputs:
    with tapped(network, layers) as latents:
        return Outputs(network(x.clone()), latents)  # a copy, which the network may overwrite


@torch.no_grad()
def plain_forward(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    return Forward(network, layers, x, outputs_of(network, x, layers), [])


def linearised_forward(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    """Call this, and use the result, inside ``differentiable``."""
    x = x.detach().clone().requires_grad_()
    with tapped(network, layers) as latents, Linearised() as mode:
        scores = network(x.clone())
    return Forward(network, layers, x, Outputs(scores, latents), mode.sites)
