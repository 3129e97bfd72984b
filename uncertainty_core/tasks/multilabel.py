"""Several labels for each image, as in chest X-rays: one logit or sigmoid for each."""

from typing import Any

import torch
from torch import nn

from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import About, Spec
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.multilabel import Sigmoid
from uncertainty_core.evidence.readout import Readout
from uncertainty_core.networks.outputs import LastSoftmax, ScoreNetwork, is_bounded, trial_forward
from uncertainty_core.tasks.classification import wrap
from uncertainty_core.tasks.classification.class_order import name_outputs
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.training.pictures import background_of


class MultiLabelSpec(Spec):
    gives = frozenset({"opinion", "labels"})

    task: str = "multi-label"

    @property
    def readout(self) -> Readout:
        return Sigmoid()

    def gist(self) -> str:
        return f"Multi-label: {super().gist()}"


class MultiLabel(Classification):
    name, description = "multi-label", MultiLabelSpec


def _last_step(given: wrap.Unwrapped) -> tuple[torch.Tensor, str]:
    """The scores for a few images, and "sigmoid" or "softmax" if that made them."""
    with LastSoftmax() as last:
        scores = trial_forward(ScoreNetwork(given.backbone.classifier), _batch(given))
    if last.before is None or last.after is None or not last.gave(scores):
        return scores, ""
    return scores, "sigmoid" if torch.equal(last.before.sigmoid(), last.after) else "softmax"


def _batch(given: wrap.Unwrapped) -> torch.Tensor:
    return wrap.batch_of(given.square, given.examples.items[:2])


def _problem_type(network: nn.Module) -> object:
    return getattr(getattr(network, "config", None), "problem_type", None)


def is_multilabel(given: wrap.Unwrapped) -> bool:
    """By the user's word, the network's config, or its last step. One output has two classes."""
    said, declared = given.said, _problem_type(given.backbone.classifier)
    if declared == "regression":
        raise InputError(
            f"{given.name} has a regression head, which gives numbers and no classes. Choose a "
            "classifier, or give its backbone a new head with doubtmap adapt."
        )
    if said.activation or said.output in ("probabilities", "evidence", "alpha"):
        return False
    scores, step = _last_step(given)
    if scores.shape[1] == 1 or said.output == "multilabel":
        return bool(scores.shape[1] > 1)
    if declared != "multi_label_classification" and step != "sigmoid":
        return False
    why = "ends in a sigmoid for each" if step == "sigmoid" else "is declared to be multi-label"
    warn(f"The network {why}, so an image may have several labels, or none.")
    return True


def as_multilabel(given: wrap.Unwrapped) -> Model:
    """Uncalibrated."""
    network, square, (scores, step) = given.backbone.classifier, given.square, _last_step(given)
    if step == "softmax":
        raise InputError(
            "The network ends in a softmax, so its classes exclude each other. "
            'Leave output="multilabel" out.'
        )
    fields: dict[str, Any] = {"before_softmax": bool(step)}
    if not step and is_bounded(ScoreNetwork(network), _batch(given)):
        fields["returns"] = "sigmoids"
    names = name_outputs(network, scores.shape[1], given.said.classes, None)
    is_kept = given.said.keep_proportions
    spec = MultiLabelSpec(
        classes=names.classes,
        architecture=given.backbone.architecture.model_copy(update=fields),
        preprocessing=wrap.proportional(network, square)
        if is_kept
        else given.backbone.preprocessing,
        activation="exp",
        presets=(),
        about=About(data=given.data.name if given.data else ""),
    )
    module = build_network(network, spec.architecture, square, len(spec.classes))
    return Model(given.name, spec, module, {}, background_of(given.examples, square))
