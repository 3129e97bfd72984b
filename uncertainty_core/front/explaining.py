"""Maps and experiments on one image."""

from collections.abc import Iterable

from uncertainty_core.analysis.changes import CHANGES, ChangeName
from uncertainty_core.analysis.deletion import RANDOM, Direction
from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.inversion import InversionSettings, easiest_layer
from uncertainty_core.analysis.latent import LatentSettings, LatentSteps
from uncertainty_core.analysis.lesions import POSSIBLE, SURE
from uncertainty_core.analysis.options import Options, usual_maps
from uncertainty_core.analysis.regions import RegionTest
from uncertainty_core.analysis.score import score_images
from uncertainty_core.analysis.sweep import CornerFill, Sweep, SweepSettings
from uncertainty_core.attribution import METHODS, AnyMethod, MethodName
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import UNFAMILIAR_BELOW, Preset, Settings
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import ALWAYS, MAPS, available, default_method
from uncertainty_core.maps.local import NO_POSITIONS
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.requests.base import FigureRequest
from uncertainty_core.requests.laboratory import (
    DeletionRequest,
    InversionRequest,
    LatentRequest,
    RegionRequest,
    SweepRequest,
)
from uncertainty_core.requests.maps import (
    CompareRequest,
    ExplainRequest,
    GridCell,
    GridRequest,
    MapSettings,
    figure_of,
)

explain = BACKEND.explain


def explain_frame(model: Model, fitted: Image) -> Findings:
    """A live view's frame, by the quickest method. It is a job of its own, and is not cached."""
    options = Options.for_model(model, maps=ALWAYS)
    return BACKEND.run(explain_many, model, [fitted], options)[0]


def most_familiar(model: Model, images: Iterable[Image]) -> int:
    return int(score_images(model, images, run=BACKEND.compute).check.ood_score.argmin())
