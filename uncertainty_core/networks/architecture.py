"""Networks built from a description that is safe to read from a stranger's bundle."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import nn

from uncertainty_core.errors import InputError, warn
from uncertainty_core.networks import hugging_face, lesion
from uncertainty_core.networks.backbones import lenet, library_classifier, resnet
from uncertainty_core.networks.features import Features, ScoreKind, ScoreNetwork, feature_width
from uncertainty_core.networks.hub import HubWeights
from uncertainty_core.networks.hyper_opinion import HyperOpinion
from uncertainty_core.networks.posterior import Posterior
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.parameters import Record

Factory = Callable[[], nn.Module]
"""The user's own function that builds a network. Only whoever launches Doubtmap can name one."""

NetworkSource = Literal["doubtmap", "timm", "torchvision", "transformers", "factory"]
HeadKind = Literal["linear", "hyper-opinion", "posterior"]
_LAST_LAYERS: dict[HeadKind, Callable[[int, int], nn.Module]] = {
    "linear": nn.Linear,
    "hyper-opinion": HyperOpinion,
    "posterior": Posterior,
}


class Architecture(Record):
    """A backbone and the evidential head on it.

    Attributes:
        source, name: Who defines the backbone, and what they call it.
        hidden: Widths of the head's hidden layers. ``None`` means no new head: the network
            keeps its own.
        head: The kind of its last layer.
        hub: Where the backbone's weights are, when they are unchanged and so not stored.
        config: The ``config.json`` to build it from, if its name does not suffice.
        output_stride: For timm's networks: dilate the last stages, to keep the grid this fine.
        transform_input: For torchvision's two Inceptions, whose trained weights need it.
        single_score, before_softmax, returns: How its own head is read; see ``ScoreNetwork``.
    """

    source: NetworkSource
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)?$")]
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] | None = ()
    head: HeadKind = "linear"
    hub: HubWeights | None = None
    config: dict[str, Any] | None = None
    output_stride: Literal[8, 16] | None = None
    transform_input: bool = False
    single_score: bool = False
    before_softmax: bool = False
    returns: ScoreKind = "scores"

    @property
    def finds_lesions(self) -> bool:
        return (self.source, self.name) == ("doubtmap", lesion.NAME)


def build_classifier(
    architecture: Architecture, preprocessing: Preprocessing, factory: Factory | None = None
) -> nn.Module:
    """The backbone as its makers define it, last layer included, to load weights into."""
    if architecture.source == "factory":
        if factory is None or isinstance(factory, nn.Module):
            raise InputError(
                f"This model is built on your own network ({architecture.name}). Name the "
                "function that builds it: --model-factory package.module:function, "
                "or factory= in Python."
            )
        network = factory()
        if architecture.name not in (built := type(network).__name__, "OptimizedModule"):
            warn(f"The factory builds {built}, but the model was made from {architecture.name}.")
        return network
    if architecture.config:
        return hugging_face.untrained_network(architecture.config)
    if architecture.source == "transformers":
        revision = architecture.hub.revision if architecture.hub else None
        return hugging_face.Repository(architecture.name, revision).pretrained_network()
    if architecture.source != "doubtmap":
        options = architecture.model_dump(
            include={"output_stride", "transform_input"}, exclude_defaults=True
        )
        side = preprocessing.size[0]
        return library_classifier(architecture.source, architecture.name, side, **options)
    if architecture.name == "lenet":
        return lenet(len(preprocessing.mean))
    if architecture.finds_lesions:
        return lesion.LesionNetwork(resnet("resnet18-cut"))
    return resnet(architecture.name)


def build_network(
    classifier: nn.Module, architecture: Architecture, preprocessing: Preprocessing, classes: int
) -> nn.Module:
    """Preprocessed batch → class scores. ``classifier`` becomes part of the result."""
    if architecture.finds_lesions:
        return classifier.eval()
    if architecture.hidden is None:
        return ScoreNetwork(
            classifier, architecture.single_score, architecture.before_softmax, architecture.returns
        ).eval()
    example = preprocessing.normalise(preprocessing.blank())
    backbone = Features(classifier.eval(), example)
    head = evidential_head(
        feature_width(backbone, example), architecture.hidden, classes, architecture.head
    )
    return nn.Sequential(OrderedDict(backbone=backbone, head=head)).eval()


def evidential_head(
    features: int,
    hidden: tuple[int, ...],
    classes: int,
    last: HeadKind = "linear",
    dropout: float = 0.2,
) -> nn.Sequential:
    """Features → class scores, through ReLU layers so that FullGrad stays complete."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, width in enumerate(hidden, start=1):
        layers[f"hidden{number}"] = nn.Linear(features, width)
        layers[f"relu{number}"] = nn.ReLU()
        features = width
    layers["dropout"] = nn.Dropout(dropout)
    layers["scores"] = _LAST_LAYERS[last](features, classes)
    return nn.Sequential(layers)
