"""Migrate a bundle from before format version 4, in memory, as it is loaded."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.errors import warn
from uncertainty_core.evidence.readout import Softmax
from uncertainty_core.networks.layers import LayerSurvey, with_layout
from uncertainty_core.networks.layouts import probes
from uncertainty_core.networks.outputs import logit_fields

if TYPE_CHECKING:
    from uncertainty_core.bundles.model import Model

FIXED_IN_VERSION = 4
_REMEDY = "To fit it anew, run doubtmap calibrate with --preset default on ordinary images."
MISREAD = (
    "An earlier release calibrated CLEAR on layers whose channels it mistook for places, so that "
    f"calibration is not used. {_REMEDY}"
)
TAKEN_FOR_LOGITS = (
    "An earlier release took the network's probabilities for logits. They are now read as they "
    f"are, but the calibration that rested on that is not used. {_REMEDY}"
)
FLATTENED = (
    "Its calibration errors are left out, since an earlier release measured them on probabilities "
    "that were not the network's own. doubtmap calibrate measures them on labelled images."
)
NOTES = MISREAD, TAKEN_FOR_LOGITS, FLATTENED
"""For the card's limits, until the model is calibrated again."""


def migrated(stored: "Model") -> "Model":
    """The files stay as they are, and so does the digest, under which reviews are filed."""
    if (
        stored.spec.format_version >= FIXED_IN_VERSION
        or stored.spec.architecture.source == "doubtmap"
    ):
        return stored
    model = _without_misread_layers(_with_own_probabilities(stored))
    if model is not stored:
        vars(model)["digest"] = stored.digest
    return model


def is_misread(layers: Iterable[str], survey: LayerSurvey) -> bool:
    """Versions 1 and 2 took every layer's second axis for its channels, even in a Swin."""
    return any(with_layout(layer, survey.layouts) != layer for layer in layers)


def _without_misread_layers(model: "Model") -> "Model":
    """The held-out scores join all layers, so no part of such a calibration can be kept."""
    kept = {
        preset: each
        for preset, each in model.calibrations.items()
        if not is_misread(each.geometries, model.survey)
    }
    local = None if model.local and is_misread(model.local.clusters, model.survey) else model.local
    if len(kept) == len(model.calibrations) and local is model.local:
        return model
    return _less_calibrated(replace(model, calibrations=kept, local=local), MISREAD)


@torch.no_grad()
def _with_own_probabilities(model: "Model") -> "Model":
    spec, architecture = model.spec, model.spec.architecture
    if not spec.softmax:
        return model
    measures = tuple(x for x in spec.measures if not x.name.startswith("Calibration error"))
    if measures != spec.measures:
        model = _noted(model.with_spec(measures=measures), FLATTENED)
    if architecture.source != "factory" or architecture.before_softmax:
        return model
    body, usual = model.module.get_submodule("body"), model.network_input(model.background / 255)
    fields = logit_fields(body, torch.cat([usual, probes(usual.cpu()).to(usual)]))
    if fields["returns"] != "probabilities" and not fields["before_softmax"]:
        return model
    architecture = architecture.model_copy(update=fields)
    network = build_network(body, architecture, spec.preprocessing, len(spec.classes))
    logits = network(usual).cpu()
    model = model.with_spec(
        architecture=architecture,
        softmax=Softmax.fit(logits, None, logits),
        measures=tuple(each for each in measures if each.name == "Accuracy"),
    )
    return _less_calibrated(replace(model, module=network, calibrations={}), TAKEN_FOR_LOGITS)


def _less_calibrated(model: "Model", why: str) -> "Model":
    left = f'It uses the preset "{next(iter(model.calibrations))}".' if model.calibrations else ""
    warn(f"{model.name}: {why} {left or 'Until then, familiarity is not judged.'}")
    measures = tuple(each for each in model.spec.measures if not each.of_clear)
    return _noted(model.with_spec(presets=tuple(model.calibrations), measures=measures), why)


def _noted(model: "Model", note: str) -> "Model":
    before = model.spec.provenance
    return model.with_spec(
        provenance=before.model_copy(update={"warnings": (*before.warnings, note)})
    )
