"""Class attributions. A new method is one file and one line in ``METHODS``."""

from typing import Literal

from uncertainty_core.attribution.fullgrad import fullgrad
from uncertainty_core.attribution.gradcam import gradcam
from uncertainty_core.attribution.integrated_gradients import integrated_gradients
from uncertainty_core.attribution.protocol import Method
from uncertainty_core.attribution.shap_gradients import shap_gradients

MethodName = Literal["fullgrad", "ig", "shap", "gradcam"]

METHODS: dict[MethodName, Method] = {
    "fullgrad": Method("FullGrad", fullgrad),
    "ig": Method("Integrated Gradients", integrated_gradients),
    "shap": Method("SHAP", shap_gradients),
    "gradcam": Method("Grad-CAM", gradcam),
}
