"""Adapters that make any classifier give plain class scores, or the features behind them."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

from uncertainty_core.errors import InputError, reason, some

SCORE_KEYS = ("logits", "scores", "evidence", "alpha", "out", "output", "pred", "pooler_output")
LEAST_PROBABILITY = 1e-12  # stands for 0, which has no logarithm
ScoreKind = Literal["scores", "probabilities", "log-probabilities", "sigmoids"]
TOLERANCE = 0.02  # of a row's sum, which half precision or rounding moves
OFFSET = 1e4  # added to each layer's output, to see whether the scores are bounded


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


class ScoreNetwork(nn.Module):
    """A network whose output is one ``(N, K)`` tensor.

    Attributes:
        single_score: It gives one logit z, which stands for the two scores −z/2 and z/2.
        before_softmax: It ends in a softmax or a sigmoid, and the scores are what enters that.
        returns: Probabilities that no last softmax made are turned back into logits.
    """

    def __init__(
        self,
        body: nn.Module,
        single_score: bool = False,
        before_softmax: bool = False,
        returns: ScoreKind = "scores",
    ) -> None:
        super().__init__()
        self.body, self.single_score, self.before_softmax = body, single_score, before_softmax
        self.returns = returns

    def forward(self, batch: Tensor) -> Tensor:
        values = self.traced(batch)
        if self.single_score or values.ndim < 2:  # the network may have squeezed an axis away
            values = values.reshape((-1, 1) if self.single_score else (len(batch), -1))
        return self.as_scores(values.flatten(1))

    def traced(self, batch: Tensor) -> Tensor:
        """What is ``read``, provided that a gradient which is asked for can reach the batch."""
        is_traced = batch.requires_grad and torch.is_grad_enabled()
        values = self.read(batch.clone() if is_traced else batch)  # it may be overwritten
        if is_traced:
            check_connected(batch, values)
        return values

    def as_scores(self, rows: Tensor) -> Tensor:
        if self.returns == "sigmoids":
            return rows.float().logit(1e-7)
        if self.returns != "scores":
            return logits_of(rows.exp() if self.returns == "log-probabilities" else rows)
        return torch.cat([-rows, rows], 1) / 2 if self.single_score else rows

    def read(self, batch: Tensor) -> Tensor:
        if not self.before_softmax:
            return first_tensor(self.body(batch))
        with LastSoftmax() as last:
            self.body(batch)
        return first_tensor(last.before)


class Features(ScoreNetwork):
    """A classifier with the linear layer that makes its scores taken out, if it has one.

    That layer is kept as ``removed``, outside the weights, to compare the old answers with the new.
    """

    def __init__(self, body: nn.Module, example: Tensor) -> None:
        super().__init__(body)
        self.read_at = ""
        name = _scoring_layer(self, example)
        self.removed = [cast(nn.Linear, self.get_submodule(name))] if name else []
        if name:
            self.set_submodule(name, nn.Identity())
            if feature_width(self, example) != self.removed[0].in_features:
                self.read_at = name  # the network goes on to pick its one score, as by [:, 0]

    def read(self, batch: Tensor) -> Tensor:
        if not self.read_at:
            return super().read(batch)
        seen: list[Tensor] = []
        layer = self.get_submodule(self.read_at)
        with layer.register_forward_hook(lambda _layer, _args, output: seen.append(output)):
            self.body(batch)
        return seen[-1]


def feature_width(network: nn.Module, example: Tensor) -> int:
    """How many numbers ``network`` gives per image."""
    return trial_forward(network, example).shape[1]


def trial_forward(network: nn.Module, example: Tensor) -> Any:
    """Run ``example`` through ``network``, and say what may be wrong if that fails."""
    weight = next(network.parameters(), example)
    try:
        with torch.no_grad():
            return network(example.to(weight.device))
    except InputError:
        raise
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"The network cannot be called with a batch of images alone ({reason(error)}). "
            "Put it in a module whose forward takes just that."
        ) from error
    except (RuntimeError, AssertionError, ValueError, IndexError) as error:
        shape = " x ".join(map(str, example.shape[1:]))
        raise InputError(
            f"The network cannot take a {shape} image ({reason(error)}). "
            "Give the size and channels that it was made for."
        ) from error


def _scoring_layer(network: nn.Module, example: Tensor) -> str | None:
    names = {each: name for name, each in network.named_modules() if isinstance(each, nn.Linear)}
    calls: list[tuple[str, Tensor]] = []
    with ExitStack() as hooks:
        for layer in names:
            hook = layer.register_forward_hook(lambda x, _, out: calls.append((names[x], out)))
            hooks.enter_context(hook)
        scores = trial_forward(network, example)
    # Only a layer whose output *is* the network's can go: a softmax after it would stay behind.
    return calls[-1][0] if calls and torch.equal(calls[-1][1].flatten(), scores.flatten()) else None


def are_probabilities(scores: Tensor) -> bool:
    """Whether each row of ``(N, K)`` is shares of 1, or a single value in [0, 1]."""
    excess = scores.cpu().double().sum(1) - 1
    adds_up = excess <= 0 if scores.shape[1] == 1 else excess.abs() <= TOLERANCE
    return bool((scores >= 0).all() and adds_up.all())


def logit_fields(classifier: nn.Module, x: Tensor, declared: bool = False) -> dict[str, Any]:
    """An ``Architecture``'s fields that make logits of what ``classifier`` returns for ``x``.

    Args:
        declared: The user says that it returns probabilities, so even a single score is one.
    """
    network = ScoreNetwork(classifier)
    with LastSoftmax() as last:
        scores = trial_forward(network, x)
    is_single = scores.shape[1] == 1
    kind: ScoreKind = "scores"
    if are_probabilities(scores) and (declared or not is_single or is_bounded(network, x[:2])):
        kind = "probabilities"
    elif not is_single and are_probabilities(scores.exp()):
        kind = "log-probabilities"
    # Where an ensemble's members are all sure, the last one's softmax may equal their mean.
    is_squashed = last.gave(scores) and (kind == "scores" or last.is_alone)
    return {
        "single_score": is_single,
        "before_softmax": is_squashed,
        "returns": "scores" if is_squashed else kind,
    }


def is_bounded(network: nn.Module, x: Tensor) -> bool:
    """Pushing up what its layers give drives a logit out of [0, 1], and no probability."""
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(lambda _, __, out: out + OFFSET))
        return are_probabilities(trial_forward(network, x).nan_to_num().reshape(-1, 1))
