"""Apply a network's head to each position of its last feature map, or to each patch token.

A head follows a pooling step, which is found by what it does rather than by its name: its output
is the mean, the maximum or the class token of its input. There, each position joins the batch as a
row of its own, so that one forward pass gives the scores of the image and of every place in it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from uncertainty_core.networks.attention import OwnValues
from uncertainty_core.networks.layouts import Layout, as_grid, layouts_of


@dataclass(frozen=True)
class Pooling:
    """The calls that pool one feature map in a forward pass, and that map's layout.

    Attributes:
        calls: Each function's name, and which use of it. A distilled DeiT reads two tokens.
        commutes: Whether the image's scores are the mean of the positions'.
        own_values: If it takes a class token: the last attention's number, and how many tokens are
            no patches.
    """

    calls: tuple[tuple[str, int], ...]
    layout: Layout
    commutes: bool = False
    own_values: tuple[int, int] | None = None


def scores_by_position(network: nn.Module, pooling: Pooling, x: Tensor) -> tuple[Tensor, Tensor]:
    """The images' ``(N, K)`` scores, and the ``(N, h, w, K)`` scores of their positions."""
    grids: list[torch.Size] = []

    def with_positions(function: str, call: int, features: Tensor, pooled: Tensor) -> Tensor:
        if (function, call) not in pooling.calls:
            return pooled
        grid = as_grid(features, pooling.layout, x.shape[2:])
        assert grid is not None
        grid = grid.movedim(1, -1)
        grids.append(grid.shape[:3])
        return torch.cat([pooled, grid.reshape(-1, *pooled.shape[1:])])

    attention = OwnValues(*pooling.own_values) if pooling.own_values else nullcontext()
    with attention, _Watcher(with_positions):
        scores = network(x)
    return scores[: len(x)], scores[len(x) :].unflatten(0, grids[0])


@torch.no_grad()
def find_pooling(network: nn.Module, example: Tensor) -> Pooling | None:
    """The step after which ``network`` sees one vector per image, if it has such a step."""
    noise = torch.randn(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    found: list[Pooling] = []
    pooled = noise

    def note(function: str, call: int, features: Tensor, output: Tensor) -> Tensor:
        nonlocal pooled
        layout = next(_layouts_that_pool_to(output, features, noise.shape[2:]), None)
        if layout:
            if features is not pooled:  # squeeze-and-excitation pools too, but earlier
                found.clear()
            found.append(Pooling(((function, call),), layout))
            pooled = features
            if layout == "tokens" and attention.calls and _alike(output, features[:, 0]):
                grid = as_grid(features, layout, noise.shape[2:])
                assert grid is not None
                extra = features.shape[1] - grid[0, 0].numel()
                found[-1] = replace(found[-1], own_values=(attention.calls, extra))
        return output

    with OwnValues() as attention, _Watcher(note):
        expected = network(noise.clone())
    if not found:
        return None
    last, every = found[-1], replace(found[0], calls=tuple(each.calls[0] for each in found))
    candidates = (x for each in (last, every) for x in (each, replace(each, own_values=None)))
    for pooling in dict.fromkeys(candidates):
        try:
            whole, parts = scores_by_position(network, pooling, noise.clone())
            commutes = _alike(parts.mean((1, 2)), whole)
            if not commutes:  # one image may pass by broadcasting alone
                scores_by_position(network, pooling, noise.repeat(2, 1, 1, 1))
        except RuntimeError:  # what follows is no head: it meets the feature map again
            continue
        if _alike(whole, expected):
            return replace(pooling, commutes=commutes)
    return None


def _layouts_that_pool_to(output: Tensor, features: Tensor, size: torch.Size) -> Iterator[Layout]:
    for layout in layouts_of(features):
        grid = as_grid(features, layout, size)
        if grid is None or grid.shape[:2] != (1, output.numel()) or grid[:, 0].numel() < 4:
            continue
        pooled = [grid.mean((2, 3)), grid.amax((2, 3))]
        if layout == "tokens":
            pooled += [features[:, 0], features[:, 1], features.mean(1)]
        if any(_alike(output.reshape(each.shape), each) for each in pooled):
            yield layout


def _alike(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= 1e-3 * second.abs().max())


class _Watcher(TorchFunctionMode):
    """Lets ``edit`` replace the result of each call that makes a feature map smaller."""

    def __init__(self, edit: Callable[[str, int, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.edit, self.calls = edit, Counter[str]()

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **(kwargs or {}))
        source = args[0] if args else None
        if not (isinstance(source, Tensor) and isinstance(output, Tensor)):
            return output
        if source.ndim < 3 or not source.is_floating_point() or output.ndim < 2:
            return output
        self.calls[func.__name__] += 1
        if output.numel() >= source.numel():
            return output
        return self.edit(func.__name__, self.calls[func.__name__], source, output)
