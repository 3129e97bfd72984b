"""The registry of attribution methods. A new one is one file and one line in ``METHODS``."""

from typing import Literal

from uncertainty_core.attribution import fullgrad, gradcam, integrated_gradients, shap_gradients
from uncertainty_core.attribution.own import Function
from uncertainty_core.attribution.protocol import Method

MethodName = Literal["local", "fullgrad", "ig", "shap", "gradcam"]
AnyMethod = MethodName | Method
"""One of ours by name, or a user's own."""
MethodChoice = Literal["auto"] | MethodName | Function
"""What a caller may ask for."""

METHODS: dict[MethodName, Method] = {
    "local": Method("Local opinions", "an opinion formed at each place", None),
    "fullgrad": Method(
        "FullGrad", "what every layer contributes", fullgrad.attribute, linearised=True
    ),
    "ig": Method(
        "Integrated Gradients",
        "what each pixel adds to an empty image",
        integrated_gradients.attribute,
        is_speckled=True,
    ),
    "shap": Method(
        "SHAP", "what each pixel adds to typical images", shap_gradients.attribute, is_speckled=True
    ),
    "gradcam": Method(
        "Grad-CAM", "where the last stage responds", gradcam.attribute, reads_layers=True
    ),
}


def method_of(method: AnyMethod) -> Method:
    return method if isinstance(method, Method) else METHODS[method]
