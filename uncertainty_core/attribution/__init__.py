"""Class attributions. A new method is one file and one line in ``METHODS``."""

from typing import Literal

from uncertainty_core.attribution import fullgrad, gradcam, integrated_gradients, shap_gradients
from uncertainty_core.attribution.protocol import Method

MethodName = Literal["fullgrad", "ig", "shap", "gradcam"]

METHODS: dict[MethodName, Method] = {
    "fullgrad": Method("FullGrad", fullgrad.attribute),
    "ig": Method("Integrated Gradients", integrated_gradients.attribute),
    "shap": Method("SHAP", shap_gradients.attribute),
    "gradcam": Method("Grad-CAM", gradcam.attribute),
}
