"""Grad-CAM (Selvaraju et al., 2017) on the last convolutional stage, through Captum."""

import torch
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, Request, rescale
from uncertainty_core.errors import InputError


def attribute(request: Request) -> Attribution:
    """Weigh the stage's channels by their mean gradient, keep the positive part, and upsample."""
    from captum.attr import LayerGradCam

    layer, x = request.last_stage(), request.forward.x
    if layer is None:
        raise InputError(
            "Grad-CAM needs a convolutional stage, and this network has none. "
            'Use Integrated Gradients (method "ig").'
        )
    explainer = LayerGradCam(lambda batch: request.forward.network(batch.clone()), layer)
    coarse = []
    for done, index in enumerate(request.classes, start=1):
        coarse.append(explainer.attribute(x, target=index, relu_attributions=True).detach())
        request.tick(done / len(request.classes))
    return Attribution(
        rescale(functional.interpolate(torch.cat(coarse), x.shape[2:], mode="bilinear")[:, 0])
    )
