"""Let each patch token of a transformer's last block attend to itself alone.

A head that was trained on the class token reads what the last attention gathers. Given its own
value in place of that, a patch says what the head would make of it (Zhou, Loy and Dai, 2022).
"""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class OwnValues(TorchFunctionMode):
    """Counts the attentions of a pass, and changes the ``call``-th for all but ``extra`` tokens."""

    def __init__(self, call: int = 0, extra: int = 0) -> None:
        super().__init__()
        self.call, self.extra, self.calls = call, extra, 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        is_written_out = name == "softmax" and args[0].ndim == 4
        is_attention = is_written_out or "attention" in name
        self.calls += is_attention
        if not (is_attention and self.calls == self.call):
            return func(*args, **kwargs)
        if is_written_out:
            return func(args[0] + self._mask(args[0].shape[-1], args[0]), *args[1:], **kwargs)
        if name == "multi_head_attention_forward":
            return func(*args, **kwargs | {"attn_mask": self._mask(len(args[0]), args[0])})
        gathered, values = func(*args, **kwargs), args[2] if args[2:] else kwargs["value"]
        return torch.cat([gathered[..., : self.extra, :], values[..., self.extra :, :]], -2)

    def _mask(self, tokens: int, like: Tensor) -> Tensor:
        mask = like.new_full((tokens, tokens), -torch.inf).fill_diagonal_(0)
        mask[: self.extra] = 0
        return mask
