"""Grad-CAM (Selvaraju et al., 2017) on the last convolutional stage, through Captum."""

from functools import partial

import torch
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, Request, scaled
from uncertainty_core.errors import InputError


def attribute(request: Request) -> list[Attribution]:
    """Weigh the stage's channels by their mean gradient, and upsample."""
    from captum.attr import LayerGradCam

    layer = request.last_stage()
    if layer is None:
        raise InputError(
            "Grad-CAM needs a convolutional stage, and this network has none. "
            'Use Integrated Gradients (method "ig").'
        )
    attributions = []
    for x, targets, tick in request.one_by_one():
        coarse = []
        for done, target in enumerate(targets, start=1):
            explainer = LayerGradCam(partial(request.values, [target]), layer)
            x = x.clone().requires_grad_()
            found = explainer.attribute(x, target=0, relu_attributions=not target.signed)
            coarse.append(found.detach())
            tick(done / len(targets))
        maps = functional.interpolate(torch.cat(coarse), x.shape[2:], mode="bilinear")
        attributions.append(Attribution(scaled(maps[:, 0], targets)))
    return attributions
