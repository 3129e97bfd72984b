"""Find the scores in whatever a network returns."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

from uncertainty_core.errors import InputError, some

SCORE_KEYS = ("logits", "scores", "evidence", "alpha", "out", "output", "pred", "pooler_output")
LEAST_PROBABILITY = 1e-12  # stands for 0, which has no logarithm


def first_tensor(output: Any) -> Tensor:
    """The output itself, the first of a tuple, or the scores in a dict or a Hugging Face record."""
    output = getattr(output, "logits", output)
    if isinstance(output, Mapping):
        return first_tensor(_entry(output))
    if isinstance(output, tuple | list) and output:
        return first_tensor(output[0])
    if not isinstance(output, Tensor):
        raise InputError(
            f"The network returns a {type(output).__name__}. Make it return a tensor of scores."
        )
    return output


def as_rows(values: Tensor, count: int) -> Tensor:
    """``(N, K)``, also where a network of ``count`` images has squeezed an axis away."""
    return values.flatten(1) if values.ndim > 1 else values.reshape(count, -1)


def logits_of(probabilities: Tensor) -> Tensor:
    """The logits with a mean of 0 whose softmax is ``(N, K)``, or for one column p, (1 − p, p)."""
    shares = probabilities.float()
    if shares.shape[1] == 1:
        shares = torch.cat([1 - shares, shares], 1)
    logs = shares.clamp(min=LEAST_PROBABILITY).log()
    return logs - logs.mean(1, keepdim=True)


def check_connected(batch: Tensor, scores: Tensor) -> None:
    """Refuse scores from which no gradient leads back to ``batch``."""
    goal, seen, waiting = get_gradient_edge(batch).node, set(), [scores.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is goal:
            return
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [each for each, _ in reversed(node.next_functions)]
    raise InputError(
        "The network switches gradients off itself, by torch.no_grad or detach, so none reaches "
        'the image. Take that out of its forward, or use the method "local", which needs none.'
    )


class LastSoftmax(TorchFunctionMode):
    """Keeps what entered and what left the last softmax, log-softmax or sigmoid."""

    before: Tensor | None = None
    after: Tensor | None = None
    shapes: tuple[torch.Size, ...] = ()

    @property
    def is_alone(self) -> bool:
        """Whether no earlier one gave an output of the same shape."""
        return self.shapes[-1] not in self.shapes[:-1]

    def gave(self, scores: Tensor) -> bool:
        """Whether ``scores`` are its output, or as after a log-softmax, the exponential of that."""
        forms = () if self.after is None else (self.after, self.after.exp())
        return any(torch.equal(each.to(scores).flatten(), scores.flatten()) for each in forms)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **(kwargs or {}))
        if args and func.__name__ in ("softmax", "log_softmax", "sigmoid"):
            self.before, self.after, self.shapes = args[0], output, (*self.shapes, output.shape)
        return output


def _entry(output: Mapping[Any, Any]) -> Any:
    tokens = output.get("last_hidden_state")
    if isinstance(tokens, Tensor) and tokens.ndim == 3:
        # A head on their mean can be put to each of them, which one on the class token cannot.
        return tokens.mean(1)
    for key in SCORE_KEYS:
        if output.get(key) is not None:
            return output[key]
    tensors = [value for value in output.values() if isinstance(value, Tensor)]
    if len(tensors) != 1:
        raise InputError(
            f"The network returns a dict of {some(map(str, output))}, and it is not clear which "
            'holds the scores. Put them under "logits", or return them alone.'
        )
    return tensors[0]
