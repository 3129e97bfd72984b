"""Zero-shot classes, typed as text, for SigLIP and CLIP. The words are the head's weights."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.bundles.architecture import Architecture, build_network, evidential_head
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import About, Spec
from uncertainty_core.devices import network_lock, share_lock
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.readout import Scale, Softmax
from uncertainty_core.hub.repository import Repository
from uncertainty_core.networks.image_tower import ImageTower
from uncertainty_core.networks.positions import Pooling, Positions, find_pooling, smoothed
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.classification.wrap import sample_images
from uncertainty_core.training import input_format
from uncertainty_core.training.pictures import background_of
from uncertainty_core.training.pretrained import from_repository
from uncertainty_core.training.recipe import Recipe

PROMPT = "a photo of {}."
USUAL_CLASSES = ("a cat", "a cup of coffee")
MAX_CLASSES, MAX_LETTERS = 1000, 120
LIKENESS = 0.2  # the temperature of a softmax over the cosines between patches
SCENE_SHARE = 0.5  # of a class's mean score, which leaks into every patch
READOUTS = {
    "siglip": Softmax(
        temperature=1, image=Scale(gain=1, offset=-8), position=Scale(gain=1, offset=-12.3)
    ),
    "clip": Softmax(
        temperature=1, image=Scale(gain=1, offset=23), position=Scale(gain=1, offset=24)
    ),
}


class ZeroShotSpec(Spec):
    gives = frozenset({"opinion", "label", "words"})

    task: str = "zero-shot"


class ZeroShot(Model):
    """Its name ends in its classes, so that a pin or a figure's archive keeps them."""

    @property
    def tower(self) -> ImageTower:
        return cast(ImageTower, self.module.get_submodule("backbone.body"))

    @property
    def has_local_opinions(self) -> bool:
        return self.tower.pools_by_attention or super().has_local_opinions

    @cached_property
    def pooling(self) -> Pooling | None:
        with network_lock(self.module):
            return (
                None if self.tower.pools_by_attention else find_pooling(self.module, self._example)
            )

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        if not self.tower.pools_by_attention:
            return super().positions(network, x)
        seen: list[Tensor] = []
        with self.tower.vision.head.register_forward_pre_hook(lambda _, args: seen.append(args[0])):
            whole = network(x)
        patches, scores = self.tower.by_patch(seen[0]), network.get_submodule("head.scores")
        logits = functional.linear(patches, cast(Tensor, scores.weight), cast(Tensor, scores.bias))
        looks = functional.normalize(seen[0] - seen[0].mean(1, keepdim=True), dim=-1)
        shared = (looks @ looks.mT / LIKENESS).softmax(-1) @ logits.flatten(1, 2)
        mean = shared.mean(1, keepdim=True)
        grid = (shared - SCENE_SHARE * (mean - cast(Tensor, scores.bias))).view_as(logits)
        return Positions(whole, smoothed(grid))

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Other words on the same image tower. A calibration was for the old ones, and goes."""
        words, architecture = checked_words(classes), self.spec.architecture
        revision = architecture.hub.revision if architecture.hub else None
        head = _text_tower(Repository(architecture.name, revision)).head(words).to(self.device)
        module = nn.Sequential(
            OrderedDict(backbone=self.module.get_submodule("backbone"), head=head)
        )
        share_lock(module, self.module)
        spec = self.spec.model_copy(update={"classes": words, "presets": (), "measures": ()})
        name = (
            f"{split_name(self.name)[0]}: {(' | ' if ',' in ''.join(words) else ', ').join(words)}"
        )
        return replace(
            self, name=name, spec=spec, module=module.eval(), calibrations={}, local=None
        )


class ZeroShotClassification(Classification):
    name, description, model = "zero-shot", ZeroShotSpec, ZeroShot


def words_in(text: str) -> list[str]:
    """Parted by commas; or by bars, if a class has a comma of its own."""
    return [each.strip() for each in text.split("|" if "|" in text else ",") if each.strip()]


def split_name(name: str) -> tuple[str, list[str]]:
    """From "google/siglip-base-patch16-224: a cat, a dog", the model and its classes."""
    model, _, text = name.partition(": ")
    return model, words_in(text)


def checked_words(classes: Sequence[str]) -> tuple[str, ...]:
    given = words_in(classes) if isinstance(classes, str) else classes
    words = tuple(" ".join(str(each).split()) for each in given)
    if not 2 <= len(words) == len({each.lower() for each in words if each}) <= MAX_CLASSES:
        raise InputError(
            f"Name 2 to {MAX_CLASSES:,} different classes, such as: {', '.join(USUAL_CLASSES)}."
        )
    if max(map(len, words)) > MAX_LETTERS:
        raise InputError(f"A class has over {MAX_LETTERS} characters. Shorten it.")
    return words


@dataclass(frozen=True)
class _TextTower:
    both: Any  # without its image tower
    tokenizer: Any

    @classmethod
    def of(cls, both: Any, repository: Repository) -> Self:
        both.vision_model = None
        return cls(both, repository.tokenizer())

    @torch.no_grad()
    def head(self, words: Sequence[str]) -> nn.Sequential:
        both, prompts = self.both, [PROMPT.format(each.lower()) for each in words]
        length = both.config.text_config.max_position_embeddings  # SigLIP reads the last token
        tokens = self.tokenizer(prompts, padding="max_length", max_length=length, truncation=True)
        parts = torch.tensor(tokens["input_ids"], device="cpu").split(32)
        pooled = torch.cat([both.text_model(input_ids=each).pooler_output for each in parts])
        texts = functional.normalize(getattr(both, "text_projection", nn.Identity())(pooled))
        with torch.random.fork_rng(devices=[]):
            head = evidential_head(texts.shape[1], (), len(words))
        head.get_parameter("scores.weight").copy_(both.logit_scale.exp() * texts)
        head.get_parameter("scores.bias").fill_(float(getattr(both, "logit_bias", 0)))
        return head


_TEXT_TOWERS: dict[Repository, _TextTower] = {}


def _text_tower(repository: Repository, both: Any = None) -> _TextTower:
    """Only the last one is kept."""
    if (found := _TEXT_TOWERS.get(repository)) is None:
        found = _TextTower.of(both or repository.pretrained_network(), repository)
        _TEXT_TOWERS.clear()
        _TEXT_TOWERS[repository] = found
    return found


def takes_words(name: str) -> bool:
    """Whether a network on the hub, or in a folder, is SigLIP or CLIP."""
    is_library = name.partition("/")[0] in ("timm", "torchvision")
    return not is_library and Repository(name).config.get("model_type") in READOUTS


@lru_cache(1)
def by_name(name: str, device: torch.device) -> ZeroShot:
    """With the usual classes. It is kept, so that other words do not load it again."""
    repository = Repository(name)
    if repository.is_local or repository.processor is None:
        raise InputError(
            f"Typed classes need a model on the hub with its image processor, which {name} is "
            "not. Give such a name as google/siglip-base-patch16-224."
        )
    both, weights = from_repository(repository)
    assert weights
    tower, photos, processor = ImageTower(both), input_format.PHOTOS, repository.processor
    _text_tower(Repository(name, weights.revision), both)
    recipe = Recipe.of(**input_format.known_format(tower, processor))
    preprocessing = input_format.preprocessing_for(recipe, photos, 3, processor)
    spec = ZeroShotSpec(
        classes=USUAL_CLASSES,
        architecture=Architecture(source="transformers", name=name, hub=weights, image_tower=True),
        preprocessing=preprocessing,
        activation="exp",
        softmax=READOUTS[repository.config["model_type"]],
        presets=(),
        about=About(summary="Classes that you type.", data="its makers' own", samples="photos"),
    )
    module = build_network(tower, spec.architecture, preprocessing, len(USUAL_CLASSES)).to(device)
    return ZeroShot(
        name, spec, module, {}, background_of(sample_images(preprocessing), preprocessing)
    )
