"""Ways to train an evidential classifier. A new one is a file and a line in ``METHODS``."""

from uncertainty_core.errors import InputError
from uncertainty_core.evidence.losses import LOSSES
from uncertainty_core.training.methods import (
    edl,
    fisher,
    hyper_opinion,
    posterior,
    regularised,
    relaxed,
)
from uncertainty_core.training.methods.protocol import TrainingMethod
from uncertainty_core.training.recipe import Recipe, TrainingMethodName

METHODS: dict[TrainingMethodName, TrainingMethod] = {
    "edl": TrainingMethod(edl.loss),
    "r-edl": TrainingMethod(relaxed.loss),
    "i-edl": TrainingMethod(fisher.loss, "softplus", kl_weight=1),
    "red": TrainingMethod(regularised.loss, "exp"),
    "h-edl": TrainingMethod(hyper_opinion.loss, "relu", "hyper-opinion"),
    "postnet": TrainingMethod(posterior.loss, "exp", "posterior"),
}


def as_published(recipe: Recipe) -> Recipe:
    """A rival gets its own activation, and our blends and pseudo-OOD samples only if asked."""
    if recipe.loss not in LOSSES:
        raise InputError(
            f'The loss "{recipe.loss}" is for regression. Add --target, or leave it out.'
        )
    if recipe.method == "edl":
        return recipe
    method = METHODS[recipe.method]
    plain = {"blend_share": 0, "pseudo_ood": (), "kl_weight": method.kl_weight or recipe.kl_weight}
    changes = {key: value for key, value in plain.items() if key not in recipe.model_fields_set}
    activation = method.activation or recipe.activation
    return recipe.model_copy(update=changes | {"activation": activation})
