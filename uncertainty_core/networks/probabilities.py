"""Tell whether a network returns probabilities, and how to get its logits back."""

from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn

from uncertainty_core.networks.features import ScoreKind, ScoreNetwork, try_on
from uncertainty_core.networks.outputs import LastSoftmax

TOLERANCE = 0.02  # of a row's sum, which half precision or rounding moves
PUSH = 1e4


def are_probabilities(scores: Tensor) -> bool:
    """Whether each row of ``(N, K)`` is shares of 1, or a single value in [0, 1]."""
    excess = scores.double().sum(1) - 1
    adds_up = excess <= 0 if scores.shape[1] == 1 else excess.abs() <= TOLERANCE
    return bool((scores >= 0).all() and adds_up.all())


def logit_fields(classifier: nn.Module, x: Tensor, declared: bool = False) -> dict[str, Any]:
    """An ``Architecture``'s fields that make logits of what ``classifier`` returns for ``x``.

    Args:
        declared: The user says that it returns probabilities, so even a single score is one.
    """
    network = ScoreNetwork(classifier)
    with LastSoftmax() as last:
        scores = try_on(network, x)
    is_single = scores.shape[1] == 1
    kind: ScoreKind = "scores"
    if are_probabilities(scores) and (declared or not is_single or _is_bounded(network, x[:2])):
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


def _is_bounded(network: nn.Module, x: Tensor) -> bool:
    """Pushing up what its layers give drives a logit out of [0, 1], and no probability."""
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(lambda _, __, out: out + PUSH))
        return are_probabilities(try_on(network, x).nan_to_num())
