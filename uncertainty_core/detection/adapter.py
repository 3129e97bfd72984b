"""A frozen detector, as the meta-model needs it. Another kind has only ``Adapter`` to follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.devices import device_of
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Pixels, to_bytes
from uncertainty_core.networks import hub
from uncertainty_core.networks.hugging_face import Repository

DETR = "facebook/detr-resnet-50"
MIN_SCORE = 0.7


@dataclass(frozen=True, eq=False)
class Detections:
    """``(N, 4)`` corners in pixels, ``(N,)`` scores and labels, and ``(1, C, h, w)`` maps."""

    corners: Tensor
    scores: Tensor
    labels: Tensor
    maps: Sequence[Tensor]


class Adapter(Protocol):
    network: nn.Module
    labels: Sequence[str]
    source: hub.HubWeights

    def find(self, pixels: Pixels, side: int) -> Detections: ...


class Detr:
    """DETR and its relatives from the Hugging Face hub, with their backbone's last three stages."""

    def __init__(self, weights: str | hub.HubWeights) -> None:
        if not find_spec("transformers"):
            raise InputError(
                'Detection needs transformers. Install it with: pip install "doubtmap[detection]"'
            )
        self.source = hub.fetch(weights)[1]
        repository = Repository(self.source.repository, self.source.revision)
        with torch.random.fork_rng(devices=[]):
            network = repository.pretrained_network("AutoModelForObjectDetection")
        if not hasattr(getattr(network, "model", None), "backbone"):
            raise InputError(f"{repository.name} is not like DETR. Choose {DETR} or a relative.")
        self.network: nn.Module = network.eval()
        self._processor = repository.own_processor()
        names = network.config.id2label
        self.labels: Sequence[str] = [names.get(k, str(k)) for k in range(max(names) + 1)]

    @torch.no_grad()
    def find(self, pixels: Pixels, side: int) -> Detections:
        rgb = np.broadcast_to(to_bytes(np.atleast_3d(pixels)), (*pixels.shape[:2], 3)).copy()
        size = {"shortest_edge": side, "longest_edge": side * 5 // 3}
        inputs = self._processor(
            rgb, size=size, input_data_format="channels_last", return_tensors="pt"
        )
        maps: list[Tensor] = []
        backbone = self.network.get_submodule("model.backbone")
        with backbone.register_forward_hook(lambda *call: maps.extend(x for x, _ in call[2][-3:])):
            output = self.network(**inputs.to(device_of(self.network)))
        (found,) = self._processor.post_process_object_detection(
            output, MIN_SCORE, [pixels.shape[:2]]
        )
        return Detections(found["boxes"], found["scores"], found["labels"], maps)
