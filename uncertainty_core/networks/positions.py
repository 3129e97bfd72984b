"""Apply a network's head to each position of its last feature map, or to each patch token.

A head follows a pooling step, which is found by what it does rather than by its name: its output
is the mean, the maximum or the class token of its input. There, each position joins the batch as a
row of its own, so that one forward pass gives the scores of the image and of every place in it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from uncertainty_core.networks.layouts import Layout, as_grid, layouts_of

BLUR_SHARE = 0.1  # of the image's side
TOKEN_BLUR_SHARE = 0.03  # under a class token, a patch's logits are too slight to be spread far


class Positions(NamedTuple):
    """The ``(N, K)`` scores of whole images, and the ``(N, h, w, K)`` scores of their positions.

    Attributes:
        scales: A segmenter's ``(N, h, w)`` factors on the positions' evidence, by CLEAR.
    """

    whole: Tensor
    grid: Tensor
    scales: Tensor | None = None


class DiagonalAttention(TorchFunctionMode):
    """Lets each patch token of a transformer's last block attend to itself alone.

    A head that was trained on the class token reads what the last attention gathers. Given its own
    value in place of that, a patch says what the head would make of it (Zhou, Loy and Dai, 2022).
    """

    def __init__(self, call: int = 0, extra: int = 0) -> None:
        super().__init__()
        self.call, self.extra, self.calls = call, extra, 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        is_explicit = name == "softmax" and args[0].ndim == 4
        is_attention = is_explicit or "attention" in name
        self.calls += is_attention
        if not (is_attention and self.calls == self.call):
            return func(*args, **kwargs)
        if is_explicit:
            return func(args[0] + self._mask(args[0].shape[-1], args[0]), *args[1:], **kwargs)
        if name == "multi_head_attention_forward":
            return func(*args, **kwargs | {"attn_mask": self._mask(len(args[0]), args[0])})
        gathered, values = func(*args, **kwargs), args[2] if args[2:] else kwargs["value"]
        return torch.cat([gathered[..., : self.extra, :], values[..., self.extra :, :]], -2)

    def _mask(self, tokens: int, like: Tensor) -> Tensor:
        mask = like.new_full((tokens, tokens), -torch.inf).fill_diagonal_(0)
        mask[: self.extra] = 0
        return mask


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


def scores_by_position(
    network: Callable[[Tensor], Tensor], pooling: Pooling, x: Tensor
) -> tuple[Tensor, Tensor]:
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

    attention = DiagonalAttention(*pooling.own_values) if pooling.own_values else nullcontext()
    with attention, _ReductionHook(with_positions):
        scores = network(x)
    return scores[: len(x)], scores[len(x) :].unflatten(0, grids[0])


@torch.no_grad()
def find_pooling(network: nn.Module, example: Tensor) -> Pooling | None:
    """The step after which ``network`` sees one vector per image, if it has such a step."""
    noise = torch.randn(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    found: list[Pooling] = []
    pooled = noise

    def record(function: str, call: int, features: Tensor, output: Tensor) -> Tensor:
        nonlocal pooled
        layout = next(_layouts_that_pool_to(output, features, noise.shape[2:]), None)
        if layout:
            if features is not pooled:  # squeeze-and-excitation pools too, but earlier
                found.clear()
            found.append(Pooling(((function, call),), layout))
            pooled = features
            if layout == "tokens" and attention.calls and _is_close(output, features[:, 0]):
                grid = as_grid(features, layout, noise.shape[2:])
                assert grid is not None
                extra = features.shape[1] - grid[0, 0].numel()
                found[-1] = replace(found[-1], own_values=(attention.calls, extra))
        return output

    with DiagonalAttention() as attention, _ReductionHook(record):
        expected = network(noise.clone())
    if not found:
        return None
    last, every = found[-1], replace(found[0], calls=tuple(each.calls[0] for each in found))
    candidates = (x for each in (last, every) for x in (each, replace(each, own_values=None)))
    for pooling in dict.fromkeys(candidates):
        try:
            whole, parts = scores_by_position(network, pooling, noise.clone())
            commutes = _is_close(parts.mean((1, 2)), whole)
            if not commutes:  # one image may pass by broadcasting alone
                scores_by_position(network, pooling, noise.repeat(2, 1, 1, 1))
        except RuntimeError:  # what follows is no head: it meets the feature map again
            continue
        if _is_close(whole, expected):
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
        if any(_is_close(output.reshape(each.shape), each) for each in pooled):
            yield layout


def _is_close(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= 1e-3 * second.abs().max())


class _ReductionHook(TorchFunctionMode):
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


def smoothed(scores: Tensor, pooling: Pooling | None = None) -> Tensor:
    """``(N, h, w, K)`` scores under a Gaussian. On a grid of 7 x 7, it is about a 3 x 3 mean."""
    share = TOKEN_BLUR_SHARE if pooling and pooling.own_values else BLUR_SHARE
    spread = share * (scores.shape[1] * scores.shape[2]) ** 0.5

    def weights(count: int) -> Tensor:
        places = torch.arange(count).to(scores)
        return (-((places[:, None] - places) ** 2) / (2 * spread**2)).softmax(1)

    rows = torch.einsum("ij,njwk->niwk", weights(scores.shape[1]), scores)
    return torch.einsum("ij,nhjk->nhik", weights(scores.shape[2]), rows)
