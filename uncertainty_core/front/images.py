"""Images, uploads and painting."""

from uncertainty_core.backend.intake import Intake
from uncertainty_core.backend.uploads import Upload, Uploads
from uncertainty_core.figures.content.result import Input
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.formats import FORMATS
from uncertainty_core.inputs.image import Image, Pixels, resize, shrink
from uncertainty_core.inputs.painting import MAX_POINTS, Stroke, paint
from uncertainty_core.inputs.read import read_image
from uncertainty_core.networks.preprocessing import Fit, Preprocessing, stack, unstack
