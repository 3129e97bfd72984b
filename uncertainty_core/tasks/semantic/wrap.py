"""A model from a trained segmentation network, whose head stays as it is."""

import torch
from torch import Tensor

from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import About
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.readout import Softmax
from uncertainty_core.networks.outputs import LastSoftmax, logit_fields, trial_forward
from uncertainty_core.networks.segmentation import PositionsAsRows, widest_convolution
from uncertainty_core.tasks.classification import wrap
from uncertainty_core.tasks.classification.class_order import name_outputs
from uncertainty_core.tasks.semantic.model import SemanticSegmenter, SemanticSpec
from uncertainty_core.training.pictures import background_of

EXAMPLES = 2
MULTIPLE = 32  # a U-Net's skip connections meet only if each halving is exact


def as_segmenter(given: wrap.Unwrapped) -> Model:
    """Uncalibrated. It has an opinion of each position that the network scores."""
    network, said, square = given.backbone.classifier, given.said, given.square
    rows, x = PositionsAsRows(network), wrap.batch_of(square, given.examples.items[:EXAMPLES])
    with LastSoftmax() as last:
        scores = trial_forward(rows, x)
    _check_output(scores, last, said)
    if said.output in ("evidence", "alpha") or said.activation:
        fields, readout = {}, wrap.evidential_fields(said, scores)
    else:
        fields = logit_fields(rows, x, declared=said.output == "probabilities")
        if not (said.output or fields["before_softmax"] or fields["returns"] == "probabilities"):
            warn("The segmentation network's output is taken for logits. If not, pass output=.")
        wrap.check_ordinary(said, scores, fields)
        readout = {
            "activation": "exp",
            "softmax": Softmax.for_segmentation(max(2, scores.shape[1])),
        }
    classes = said.classes
    if classes and len(classes) == scores.shape[1] == 1:
        classes = ["background", *classes]
    fields |= {"segments": True, "feature_layer": widest_convolution(network, x)}
    preprocessing = given.backbone.preprocessing
    if said.keep_proportions:
        preprocessing = wrap.proportional(network, square.model_copy(update={"multiple": MULTIPLE}))
    spec = SemanticSpec(
        classes=name_outputs(network, max(2, scores.shape[1]), classes, None).classes,
        architecture=given.backbone.architecture.model_copy(update=fields),
        preprocessing=preprocessing,
        presets=(),
        about=About(data=given.data.name if given.data else ""),
        **readout,
    )
    module = build_network(network, spec.architecture, square, len(spec.classes))
    module.to(next(network.parameters(), x).device)
    return SemanticSegmenter(given.name, spec, module, {}, background_of(given.examples, square))


def _check_output(scores: Tensor, last: LastSoftmax, said: wrap.Wrapping) -> None:
    if not scores.is_floating_point():
        raise InputError(
            "The segmentation network returns each pixel's class. Make it return the scores that "
            "the class was chosen from, as N x K x H x W."
        )
    if said.output == "multilabel" and scores.shape[1] > 1:
        raise InputError(
            "A segmentation model's classes cannot overlap. Wrap a module that returns one of its "
            "channels."
        )
    if scores.shape[1] == 1 or said.activation or last.after is None or last.before is None:
        return
    is_last = last.after.shape[1:2] == scores.shape[1:] and 0 <= scores.min() <= scores.max() <= 1
    if is_last and torch.equal(last.before.sigmoid(), last.after):
        raise InputError(
            "The segmentation network ends in a sigmoid for each class, so its classes can overlap "
            "and are no rivals. Wrap a module that returns one of its channels."
        )
