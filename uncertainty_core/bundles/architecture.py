"""Networks built from a description that is safe to read from a stranger's bundle."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Any, Literal, cast

from pydantic import Field
from torch import nn

from uncertainty_core.clear.positions import PositionClear
from uncertainty_core.errors import InputError, warn
from uncertainty_core.hub import HubWeights
from uncertainty_core.hub.repository import Repository, untrained_network
from uncertainty_core.networks import unet
from uncertainty_core.networks.heads import HyperOpinion, Posterior
from uncertainty_core.networks.image_tower import ImageTower
from uncertainty_core.networks.members import Members
from uncertainty_core.networks.outputs import (
    Features,
    ScoreKind,
    ScoreNetwork,
    feature_width,
    trial_forward,
)
from uncertainty_core.networks.segmentation import (
    FeatureMap,
    ScoreMap,
    SegmentationNetwork,
    position_head,
)
from uncertainty_core.parameters import Record
from uncertainty_core.preprocessing.fitting import Preprocessing

RESNET_WEIGHTS = "timm/resnet18.a1_in1k"
MAX_MEMBERS = 200
INCEPTIONS = ("googlenet", "inception_v3")
Factory = Callable[[], nn.Module]
"""The user's own function that builds a network. Only whoever launches Doubtmap can name one."""

NetworkSource = Literal["doubtmap", "timm", "torchvision", "transformers", "factory"]
HeadKind = Literal["linear", "hyper-opinion", "posterior"]
_LAST_LAYERS: dict[HeadKind, Callable[[int, int], nn.Module]] = {
    "linear": nn.Linear,
    "hyper-opinion": HyperOpinion,
    "posterior": Posterior,
}


OWN = {
    "lenet": "two convolutions, for small grey images",
    "resnet18-cut": "ResNet-18 without its fourth stage: a quarter of the weights",
    "resnet18-small": "ResNet-18 with a 3 x 3 stem and no pooling, for 32-pixel images",
}


def lenet(channels: int) -> nn.Module:
    """LeNet's convolutions, made for clean maps.

    They are padded so that each layer lines up with the image, and they pool by averaging, as the
    original did: on a flat ground, max pooling breaks ties the same way and draws a chessboard.
    """

    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 5, padding=2), nn.ReLU(), nn.AvgPool2d(2))

    return nn.Sequential(
        OrderedDict(stage1=stage(channels, 16), stage2=stage(16, 32), flatten=nn.Flatten())
    )


def resnet(name: str) -> nn.Module:
    """One of our two ResNet-18 variants, ending in pooled features."""
    from torchvision.models import resnet18

    if name not in OWN:
        raise InputError(f'Unknown architecture "{name}". Upgrade Doubtmap, or check the name.')
    network = resnet18()
    network.fc = nn.Identity()
    if name == "resnet18-cut":
        network.layer4 = nn.Identity()
    else:
        network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    return network


def library_classifier(library: str, name: str, side: int, **options: Any) -> nn.Module:
    """An untrained ImageNet classifier from timm or torchvision, for images of about ``side``."""
    if not in_library(library, name):
        raise InputError(
            f'{library} has no architecture "{name}". Check the name, or upgrade {library}.'
        )
    if library == "timm":
        import timm

        return timm.create_model(name, **options)
    import torchvision

    if name in INCEPTIONS:  # they add extra outputs while training, unless told not to
        options |= {"aux_logits": False, "init_weights": True}
    if name.startswith("vit_"):
        options["image_size"] = side
    return torchvision.models.get_model(name, **options)


def in_library(library: str, name: str) -> bool:
    """Whether timm or torchvision defines an image classifier of this name."""
    if library == "timm":
        import timm

        return bool(timm.is_model(name))
    import torchvision

    return name in torchvision.models.list_models(torchvision.models)


def is_vision_transformer(name: str) -> bool:
    """Whether timm can build it for images of any size that its patches fit."""
    from timm.models import is_model_in_modules

    return bool(is_model_in_modules(name, ["vision_transformer", "deit", "eva"]))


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
        segments: It gives scores at every position, and its head is put to each.
        feature_layer: If it has no new head, the layer whose input CLEAR reads at each position.
        single_score, before_softmax, returns: How its own head is read; see ``ScoreNetwork``.
        members, dropout: How many networks it is, or how many passes with dropout it makes.
        image_tower: It is that half of a model of images and texts.
    """

    source: NetworkSource
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)?$")]
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] | None = ()
    head: HeadKind = "linear"
    hub: HubWeights | None = None
    config: dict[str, Any] | None = None
    output_stride: Literal[8, 16] | None = None
    transform_input: bool = False
    segments: bool = False
    feature_layer: str | None = None
    single_score: bool = False
    before_softmax: bool = False
    returns: ScoreKind = "scores"
    members: Annotated[int, Field(ge=1, le=MAX_MEMBERS)] = 1
    dropout: Annotated[int, Field(ge=0, le=MAX_MEMBERS)] = 0
    image_tower: bool = False

    @property
    def has_members(self) -> bool:
        return self.members > 1 or self.dropout > 0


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
        made: Any = factory()
        if not isinstance(made, list | tuple):  # then it builds one member each time
            made = [made, *(factory() for _ in range(1, architecture.members))]
        if architecture.name not in (built := type(made[0]).__name__, "OptimizedModule"):
            warn(f"The factory builds {built}, but the model was made from {architecture.name}.")
        return nn.ModuleList(made) if architecture.has_members else cast(nn.Module, made[0])
    if architecture.config:
        return untrained_network(architecture.config)
    if architecture.source == "transformers":
        revision = architecture.hub.revision if architecture.hub else None
        network: nn.Module = Repository(architecture.name, revision).pretrained_network()
        return ImageTower(network) if architecture.image_tower else network
    if architecture.source != "doubtmap":
        options = architecture.model_dump(
            include={"output_stride", "transform_input"}, exclude_defaults=True
        )
        if architecture.segments and is_vision_transformer(architecture.name):
            options["dynamic_img_size"] = True
        side = preprocessing.size[0]
        return library_classifier(architecture.source, architecture.name, side, **options)
    if architecture.name == "lenet":
        return lenet(len(preprocessing.mean))
    if architecture.name == unet.NAME:
        return unet.LesionNetwork(resnet("resnet18-cut"))
    return resnet(architecture.name)


def build_network(
    classifier: nn.Module, architecture: Architecture, preprocessing: Preprocessing, classes: int
) -> nn.Module:
    """Preprocessed batch → class scores. ``classifier`` becomes part of the result."""
    if (architecture.source, architecture.name) == ("doubtmap", unet.NAME):
        return classifier.eval()
    reading = architecture.single_score, architecture.before_softmax, architecture.returns
    if architecture.hidden is None:
        kind = ScoreMap if architecture.segments else ScoreNetwork
        parts = classifier.children() if architecture.has_members else [classifier]
        read = [kind(each, *reading) for each in parts]
        own = Members(read, architecture.dropout) if architecture.has_members else read[0]
        if not architecture.segments:
            return own.eval()
        layer = architecture.feature_layer
        return SegmentationNetwork(own, PositionClear(classes), feature_layer=layer).eval()
    example = preprocessing.normalise(preprocessing.blank())
    if architecture.segments:
        grid = FeatureMap(classifier.eval())
        scores = position_head(trial_forward(grid, example).shape[-1], architecture.hidden, classes)
        return SegmentationNetwork(grid, PositionClear(classes), scores).eval()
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
