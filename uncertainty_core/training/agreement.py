"""How often a new head agrees with the classifier that it replaced."""

import numpy as np
import torch
from torch import nn

from uncertainty_core.analysis.measure import count_of, share, true_classes, units_of
from uncertainty_core.analysis.observe import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure, Spec
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.features import Features
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress
from uncertainty_core.training.class_order import possible_orders

MAX_IMAGES = 1000


@torch.no_grad()
def measure_agreement(model: Model, data: Dataset, role: str, progress: Progress) -> list[Measure]:
    """Both choose among the classes that they share, on images of those classes."""
    backbone, head = model.module.children()
    if not (isinstance(backbone, Features) and backbone.removed):
        return []
    original = backbone.removed[0]
    shared = _shared_classes(model.spec, backbone.body, original.out_features)
    if len(set(shared.values())) < 2:
        return []
    known = np.isin(true_classes(model.spec, data), list(shared.values()))
    items = [item for item, is_known in zip(data.items, known, strict=True) if is_known]
    data = data.of(items).spread(MAX_IMAGES + 1)
    theirs, ours = list(shared), np.array(list(shared.values()))
    old: list[int] = []
    new: list[int] = []
    for batch in fitted_batches(model, (item.read() for item in data.items)):
        features = backbone(model.network_input(stack(batch)))
        old += original.to(features.device)(features)[:, theirs].argmax(1).tolist()
        new += head(features)[:, ours].argmax(1).tolist()
        progress("Comparing with the original", len(new) / len(data))
    meanings = [ours]
    if theirs == list(ours) == list(range(len(model.classes))):
        meanings = [
            np.array([*map(model.classes.index, x)]) for x in possible_orders(model.classes)
        ]
    agree = max((meaning[old] == ours[new] for meaning in meanings), key=np.sum)
    on = f"{count_of(data, role)}, {len(set(ours))} shared classes"
    name = "Agreement with the original classifier"
    return [share(name, agree, units_of(data), on)] if new else []


def _shared_classes(spec: Spec, classifier: nn.Module, outputs: int) -> dict[int, int]:
    """For each output of the original that means one of our classes, that class's index."""
    labels = getattr(getattr(classifier, "config", None), "id2label", None) or {}
    names = [str(labels.get(i, "")).split(", ") for i in range(outputs)]
    if outputs == 1000 and len(spec.classes) != 1000:
        from timm.data import ImageNetInfo

        info = ImageNetInfo()
        names = [[x, *info.label_name_to_description(x).split(", ")] for x in info.label_names()]
    shared = {
        output: index
        for output, aliases in enumerate(names)
        for index in map(spec.class_index, aliases)
        if index is not None
    }
    if not shared and outputs == len(spec.classes):
        # Trained on this very set, then: its classes are in sorted order.
        return {index: index for index in range(outputs)}
    return shared
