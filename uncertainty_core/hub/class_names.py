"""The names that a pretrained classifier has for its outputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from torch import nn

IMAGENET_CLASSES = 1000
# Where two classes have one name, or a name alone would mislead.
_RENAMED = {
    134: "crane (bird)",
    264: "Cardigan Welsh corgi",
    517: "crane (machine)",
    639: "tank suit",
    673: "computer mouse",
}


@dataclass(frozen=True)
class ClassNames:
    """A unique name for each output, and others that data sets use, such as WordNet ids.

    Attributes:
        samples: The app's gallery that shows some of these classes.
    """

    classes: tuple[str, ...]
    aliases: dict[str, str] = field(default_factory=dict)
    samples: str = ""


@cache
def imagenet_names() -> ClassNames:
    """The first name of each WordNet synset, in ImageNet's usual order."""
    from timm.data import ImageNetInfo
    from torchvision.models import ResNet50_Weights

    info, usual = ImageNetInfo(), ResNet50_Weights.DEFAULT.meta["categories"]
    classes = [_RENAMED.get(index, name) for index, name in enumerate(usual)]
    others = [info.index_to_description(index).split(", ") for index in range(len(classes))]
    uses = Counter(name.casefold() for names in others for name in names)
    aliases = dict(zip(info.label_names(), classes, strict=True))
    for own, names in zip(classes, others, strict=True):
        aliases |= {x: own for x in names if uses[x.casefold()] == 1 and x not in classes}
    return ClassNames(tuple(classes), aliases, "photos")


def names_of(network: nn.Module, outputs: int) -> ClassNames | None:
    """What a network of transformers or timm says of itself."""
    labels = getattr(getattr(network, "config", None), "id2label", None) or {}
    names = [str(labels.get(index, "")) for index in range(len(labels))]
    if config := getattr(network, "pretrained_cfg", None):
        from timm.data import ImageNetInfo, infer_imagenet_subset

        labels = config.get("label_names") or ()
        if isinstance(labels, dict):  # by index, where there are gaps
            labels = [labels.get(str(index), str(index)) for index in range(outputs)]
        names = [(config.get("label_descriptions") or {}).get(x, x) for x in labels]
        if not names and (subset := infer_imagenet_subset({"num_classes": outputs})):
            names = ImageNetInfo(subset).label_descriptions(detailed=True)
    if len(names) != outputs or names[0] == "LABEL_0":  # transformers' name for no name
        return None
    if outputs == IMAGENET_CLASSES and names[0].startswith("tench"):
        return imagenet_names()
    return ClassNames(_unique(names))


def _unique(names: Sequence[str]) -> tuple[str, ...]:
    uses = Counter(names)
    return tuple(x if uses[x] == 1 else f"{x} ({index})" for index, x in enumerate(names))
