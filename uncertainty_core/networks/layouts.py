"""How a layer's output is arranged: which of its axes are places, and which are channels.

Shapes alone can mislead, so a layout is checked: of three probe images, two differ from the first
in one corner each, and read in the right way, the features change most in those corners.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

Layout = Literal["channels-first", "channels-last", "tokens", "tokens-last", "tokens-first"]
"""``(N, C, h, w)``, ``(N, h, w, C)``, ``(N, T, C)``, ``(N, C, T)`` and ``(T, N, C)``."""

REORDERED: dict[str, Callable[[Tensor], Tensor]] = {
    "channels-last": lambda features: features.movedim(-1, 1),
    "tokens-last": lambda features: features.transpose(1, 2),
    "tokens-first": lambda features: features.transpose(0, 1),
}
"""From the other layouts to the two usual ones, channels first and tokens."""

PROBES = 3
MAX_EXTRA_TOKENS = 8  # a class token, and registers
LEAST_LOCALITY, SURE_LOCALITY = 0.05, 0.5


def layouts_of(features: Tensor) -> tuple[Layout, ...]:
    """Those that have the right number of axes."""
    if features.ndim == 3:
        return "tokens", "tokens-last", "tokens-first"
    return ("channels-first", "channels-last") if features.ndim == 4 else ()


def as_grid(features: Tensor, layout: Layout, size: Sequence[int]) -> Tensor | None:
    """An ``(N, C, h, w)`` view of the features of images of ``size``, if the tokens fit one.

    The patches are the last tokens, row by row.
    """
    usual = REORDERED[layout](features) if layout in REORDERED else features
    if usual.ndim == 4:
        return usual
    for patch in range(1, min(size)):
        rows, columns = size[0] // patch, size[1] // patch
        if 0 <= usual.shape[1] - rows * columns <= MAX_EXTRA_TOKENS:
            return usual[:, -rows * columns :].unflatten(1, (rows, columns)).movedim(-1, 1)
    return None


def probes(example: Tensor) -> Tensor:
    """Noise like ``example``; the same with another top right; and with another bottom left."""
    noise = torch.randn(2, *example.shape[1:], generator=torch.Generator().manual_seed(0))
    batch = noise[:1].repeat(PROBES, 1, 1, 1)
    for row, corner in enumerate(_corners(example.shape[2:]), start=1):
        batch[row][corner] = 2 * noise[1][corner] + 1
    return batch


def find_layout(probed: Tensor, size: Sequence[int]) -> Layout | None:
    """Of what a layer made of the ``probes``; ``None`` if it has no places, or that is unclear."""
    grids = {
        layout: grid
        for layout in (layouts_of(probed) if probed.is_floating_point() else ())
        if (grid := as_grid(probed, layout, size)) is not None
        and len(grid) == PROBES
        and min(grid.shape[2:]) > 1
    }
    # Deep in a network, every place may see the whole image, and then shapes say more.
    fitting = [x for x, grid in grids.items() if probed.ndim == 4 and has_proportions(grid, size)]
    locality = {layout: _locality(grid) for layout, grid in grids.items()}
    if max(locality.values(), default=0) > (SURE_LOCALITY if len(fitting) == 1 else LEAST_LOCALITY):
        return max(locality, key=locality.__getitem__)
    return fitting[0] if len(fitting) == 1 else None


def has_proportions(grid: Tensor, size: Sequence[int]) -> bool:
    """Whether an ``(N, C, h, w)`` grid is shaped roughly like images of ``size``."""
    return abs(math.log(grid.shape[2] * size[1] / (grid.shape[3] * size[0]))) < math.log(2)


def _locality(grid: Tensor) -> float:
    """1 if each corner follows its own probe alone, and 0 or less if the axes are mistaken."""
    first, second = (grid[1:] - grid[0]).abs().sum(1)
    lead = ((first - second) / (first + second)).nan_to_num()
    top_right, bottom_left = _corners(lead.shape)
    return (lead[top_right].mean() - lead[bottom_left].mean()).item() / 2


def _corners(size: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    (top, bottom), (left, right) = ((slice(side // 2), slice(-(side // 2), None)) for side in size)
    return (..., top, right), (..., bottom, left)  # type: ignore[return-value]
