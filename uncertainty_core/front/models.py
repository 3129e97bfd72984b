"""The models on offer, their cards, and the backend's state."""

from functools import partial

from uncertainty_core.backend import status
from uncertainty_core.backend.catalogue import CATALOGUE, FIRST_MODEL
from uncertainty_core.backend.loading import AnyModel, classifier
from uncertainty_core.backend.queue import VISITOR
from uncertainty_core.backend.shared import BACKEND, Busy
from uncertainty_core.backend.suggest import PHOTOS, better_model, suited_model
from uncertainty_core.bundles.card import card_body, measures_table
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import MAX_CLASSES_LISTED, Spec

backend_status = partial(status.status, BACKEND)
