"""A model from a trained classifier whose head stays as it is: a module, or a name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import About, Spec
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.readout import Activation, EvidenceFunction
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.read import read_image
from uncertainty_core.locations import app_root
from uncertainty_core.networks.outputs import (
    ScoreNetwork,
    are_probabilities,
    logit_fields,
    trial_forward,
)
from uncertainty_core.preprocessing.fitting import Preprocessing, stack
from uncertainty_core.progress import silent
from uncertainty_core.tasks.classification.class_order import (
    name_outputs,
    order_by_answers,
    possible_orders,
)
from uncertainty_core.tasks.classification.recalibrate import fit_softmax_readout
from uncertainty_core.training.backbone import Backbone, name_of, own_backbone, whole_classifier
from uncertainty_core.training.calibrate import network_inputs
from uncertainty_core.training.input_format import image_statistics
from uncertainty_core.training.pictures import SAMPLE, background_of
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import usable

Output = Literal["logits", "probabilities", "multilabel", "evidence", "alpha"]

EXAMPLES, LABELLED_EXAMPLES = 16, 200
SAMPLE_PHOTOS = ("cat", "coffee", "rocket", "astronaut", "camera")
SAMPLE_DIGITS = ("digit-0", "digit-4", "digit-7", "digit-9", "ambiguous-1")
_NAMED: dict[Any, Activation] = {
    functional.softplus: "softplus",
    functional.relu: "relu",
    torch.relu: "relu",
    torch.exp: "exp",
}


@dataclass(frozen=True)
class Wrapping:
    """What the user says of their network. ``uc.wrap`` documents each."""

    output: Output | None = None
    activation: Activation | EvidenceFunction | None = None
    classes: Sequence[str] | None = None
    keep_proportions: bool = False

    def __post_init__(self) -> None:
        if self.output not in (None, *get_args(Output)):
            raise InputError(
                f'Unknown output "{self.output}". Choose one of {", ".join(get_args(Output))}.'
            )
        if not (callable(self.activation) or self.activation in (None, *get_args(Activation))):
            raise InputError(
                f'Unknown activation "{self.activation}". Choose softplus, exp or relu, or pass a '
                "function."
            )
        if self.output and self.activation:
            raise InputError(
                "output= and activation= both say how to read the network. Give activation= for "
                "an evidential network that leaves that step out, and otherwise output=."
            )


@dataclass(frozen=True)
class Unwrapped:
    """A trained network on its device, with what the user ``said`` of it and any ``data``.

    Attributes:
        sample: Some of the data, all readable.
    """

    name: str
    backbone: Backbone
    said: Wrapping
    data: Dataset | None = None
    sample: Dataset | None = None

    @property
    def square(self) -> Preprocessing:
        return self.backbone.preprocessing.square

    @property
    def examples(self) -> Dataset:
        return _spread(self.sample, EXAMPLES) if self.sample else sample_images(self.square)


def own_network(
    network: nn.Module, data: Dataset | None, recipe: Recipe, device: torch.device, said: Wrapping
) -> Unwrapped:
    """From a copy of ``network``."""
    if hasattr(network, "vision_model") and hasattr(network, "text_model"):
        raise InputError(
            "The network reads texts as well as images. Load it by its name, as in "
            'uc.load_model("google/siglip-base-patch16-224", classes=["a cat", "a dog"]).'
        )
    sample = data and usable(_spread(data, SAMPLE), silent)
    backbone = own_backbone(
        network, recipe, image_statistics(sample) if sample else None, head=False
    )
    backbone.classifier.to(device).eval()
    return Unwrapped(name_of(network), backbone, said, data, sample)


def named_network(name: str, device: torch.device) -> Unwrapped:
    """From timm, torchvision or the hub, to be read as logits."""
    backbone = whole_classifier(name)
    backbone.classifier.to(device).eval()
    return Unwrapped(name_of(name), backbone, Wrapping("logits"))


def as_classifier(network: Unwrapped) -> Model:
    """Uncalibrated."""
    backbone, given, data, sample = network.backbone, network.said, network.data, network.sample
    classifier, square, examples = backbone.classifier, network.square, network.examples
    x = batch_of(square, examples.items)
    scores = trial_forward(ScoreNetwork(classifier), x)
    if given.output == "multilabel":  # of one label, which is two classes
        given = replace(given, output="logits")
    _check_output(classifier, x, scores)
    fields = logit_fields(classifier, x, declared=given.output == "probabilities")
    if not (given.output or given.activation):
        given = replace(given, output=_guess(classifier, square, fields, sample))
    is_logits = given.output in ("logits", "probabilities")
    if is_logits:
        check_ordinary(given, scores, fields)
    names = name_outputs(classifier, max(2, scores.shape[1]), given.classes, data)
    kept = proportional(classifier, square) if given.keep_proportions else backbone.preprocessing
    spec = Spec(
        classes=names.classes,
        aliases=names.aliases,
        architecture=backbone.architecture.model_copy(update=fields if is_logits else {}),
        preprocessing=kept,
        presets=(),
        about=About(data=data.name if data else "", samples=names.samples),
        **({"activation": "exp"} if is_logits else evidential_fields(given, scores)),
    )
    module = build_network(classifier, spec.architecture, square, len(spec.classes))
    model = Model(network.name, spec, module, {}, background_of(examples, square))
    if sample and not (given.classes or sample.order) and spec.classes == sample.classes:
        model = _in_order(model, sample)
    if not is_logits:
        return model
    return fit_softmax_readout(model, examples, use_labels=False, are_samples=sample is None)


def _check_output(classifier: nn.Module, x: Tensor, scores: Tensor) -> None:
    if len(scores) != len(x) or not scores.is_floating_point():
        raise InputError(
            f"For {len(x)} images, the network returns {scores.dtype} of shape "
            f"{tuple(scores.shape)}. Make it return a row of scores for each."
        )
    whole = trial_forward(classifier, x[:2])
    others = whole[1:] if isinstance(whole, tuple | list) else ()
    if any(isinstance(each, Tensor) and each.ndim == 2 for each in others):
        warn(
            f"The network returns {len(whole)} things, and the first is taken for its scores. "
            "If it is another, put the network in a module that returns that alone."
        )


def _guess(
    classifier: nn.Module, square: Preprocessing, fields: dict[str, Any], sample: Dataset | None
) -> Output:
    output: Output = "logits"
    said = "is taken for the logits of an ordinary classifier"
    if fields["returns"] == "probabilities":
        output, said = "probabilities", "is shares of 1, so it is taken for probabilities"
    elif sample and sample.classes[1:] and not (fields["single_score"] or fields["before_softmax"]):
        items = _spread(sample, LABELLED_EXAMPLES).items
        batches = (
            batch_of(square, items[n : n + EXAMPLES]) for n in range(0, len(items), EXAMPLES)
        )
        if all(trial_forward(ScoreNetwork(classifier), x).min() >= 0 for x in batches):
            output, said = "evidence", "is never negative, so it is taken for evidence"
    if not fields["before_softmax"]:  # which is no guess, and is said below
        warn(
            f'The network\'s output {said}. To say which it is, pass output="logits", '
            '"probabilities", "evidence" or "alpha", or activation=.'
        )
    return output


def check_ordinary(given: Wrapping, scores: Tensor, fields: dict[str, Any]) -> None:
    """Refuse what are no probabilities, and say where the output is not read as declared."""
    if given.output == "probabilities":
        if not are_probabilities(scores):
            sums = scores.float().sum(1)
            raise InputError(
                f"The network returns values from {scores.min():.3g} to {scores.max():.3g}, in "
                f"rows that sum to between {sums.min():.3g} and {sums.max():.3g}. Probabilities "
                'are shares of 1: pass output="logits" for scores that have no softmax yet, or '
                '"multilabel" for a sigmoid for each label.'
            )
    elif fields["before_softmax"]:
        warn(
            "The network ends in a softmax or a sigmoid, which makes probabilities, so its logits "
            "are read before that."
        )
    elif fields["returns"] == "probabilities":
        warn(
            "The network's output is shares of 1, so it is taken for probabilities, not logits. "
            'To say so, pass output="probabilities".'
        )


def evidential_fields(given: Wrapping, scores: Tensor) -> dict[str, Any]:
    """A ``Spec``'s fields for turning an evidential network's ``scores`` into evidence."""
    output, activation = given.output, given.activation
    if scores.shape[1] == 1:
        raise InputError(
            'The network gives one score, and not evidence for each class. Pass output="logits".'
        )
    if are_probabilities(scores):
        warn(
            "The network's output is shares of 1, but is read as an evidential one's, as asked. "
            'If those are probabilities, pass output="probabilities" instead.'
        )
    if output:
        least = 1 if output == "alpha" else 0
        if scores.min() < least - 1e-3:
            raise InputError(
                f"The network returns {scores.min():.3g}, and {output} is never below {least}. "
                'Pass output="logits" for an ordinary network, or else activation=.'
            )
        return {"activation": "alpha" if output == "alpha" else "relu"}
    if not callable(activation) or activation in list(_NAMED):
        return {"activation": _NAMED.get(activation, activation)}
    evidence = activation(scores.cpu())
    if getattr(evidence, "shape", None) != scores.shape or not (evidence >= 0).all():
        raise InputError(
            "activation= must turn N x K scores into N x K evidence that is never negative. "
            "Correct the function."
        )
    return {"activation": "function", "function": activation}


def proportional(classifier: nn.Module, square: Preprocessing) -> Preprocessing:
    kept = square.model_copy(update={"proportional": True, "processor": None})
    try:
        trial_forward(classifier, square.normalise(square.blank(kept.size_for(3, 5))))
    except InputError as error:
        raise InputError(
            "The network takes images of one size alone, so it cannot keep their proportions. "
            "Leave keep_proportions out."
        ) from error
    return kept


@torch.no_grad()
def _in_order(model: Model, sample: Dataset) -> Model:
    if len(possible_orders(model.classes)) == 1:
        return model
    some = _spread(sample.of(x for x in sample.items if x.label is not None), LABELLED_EXAMPLES)
    scores = torch.cat([model.module(x) for x in network_inputs(model, some)])
    classes = order_by_answers(model.classes, some, scores.argmax(1).tolist())
    return model.with_spec(classes=classes)


def batch_of(preprocessing: Preprocessing, items: Sequence[Item]) -> Tensor:
    return preprocessing.normalise(stack([preprocessing.fit(item.read()) for item in items]))


def _spread(data: Dataset, most: int) -> Dataset:
    return data.spread(most + 1)  # a set of exactly that many stays whole


def sample_images(preprocessing: Preprocessing) -> Dataset:
    """They stand in for ordinary images where there are none."""
    names = SAMPLE_DIGITS if preprocessing.is_small_and_grey else SAMPLE_PHOTOS
    folder = app_root() / "assets" / "samples"
    items = (Item(name, partial(read_image, folder / f"{name}.png")) for name in names)
    return Dataset("the samples", tuple(items))
