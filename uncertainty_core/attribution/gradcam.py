"""Grad-CAM (Selvaraju et al., 2017) on the last convolutional stage, through Captum."""

import torch
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, Request, rescale
from uncertainty_core.errors import InputError


def attribute(request: Request) -> list[Attribution]:
    """Weigh the stage's channels by their mean gradient, keep the positive part, and upsample."""
    from captum.attr import LayerGradCam

    layer = request.last_stage()
    if layer is None:
        raise InputError(
            "Grad-CAM needs a convolutional stage, and this network has none. "
            'Use Integrated Gradients (method "ig").'
        )
    explainer = LayerGradCam(request.scores, layer)
    attributions = []
    for x, classes, tick in request.one_by_one():
        coarse = []
        for done, index in enumerate(classes, start=1):
            x = x.clone().requires_grad_()
            coarse.append(explainer.attribute(x, target=index, relu_attributions=True).detach())
            tick(done / len(classes))
        maps = functional.interpolate(torch.cat(coarse), x.shape[2:], mode="bilinear")
        attributions.append(Attribution(rescale(maps[:, 0])))
    return attributions
