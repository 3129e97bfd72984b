"""The size and normalisation that suit a backbone and a data set."""

from pydantic import ValidationError

from uncertainty_core.errors import InputError, reason
from uncertainty_core.networks.architecture import Source
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.pretrained import timm_config
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import Look

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def usual_format(source: Source, name: str, look: Look, recipe: Recipe) -> dict[str, object]:
    """The recipe's ``size``, ``mean`` and ``std`` for a backbone that was chosen by name."""

    def scaled(least: int, most: int) -> tuple[int, ...]:
        scale = min(max(least, max(look.size)), most) / max(look.size)
        return tuple(max(16, round(side * scale)) for side in look.size)

    if name == "lenet":  # the fill colour becomes 0, so that empty ground gets no attribution
        return {"size": scaled(16, 48), "mean": look.fill, "std": look.std}
    if source == "doubtmap":
        size = (
            scaled(16, 64)
            if name == "resnet18-small"
            else scaled(64, 224 if recipe.frozen else 128)
        )
        return {"size": size, "mean": IMAGENET_MEAN, "std": IMAGENET_STD}
    if source == "torchvision":
        import torchvision

        usual = torchvision.models.get_model_weights(name).DEFAULT.transforms()
        return {
            "size": (usual.crop_size[0],) * 2,
            "mean": tuple(usual.mean),
            "std": tuple(usual.std),
        }
    config = timm_config(name)
    return {"size": tuple(config.input_size[1:]), "mean": config.mean, "std": config.std}


def preprocessing_for(recipe: Recipe, look: Look, channels: int) -> Preprocessing:
    """The recipe's input format, for a network of ``channels`` channels."""

    def each(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values * channels if values and len(values) == 1 else values

    fill = look.fill if len(look.fill) <= channels else (sum(look.fill) / len(look.fill),)
    fields = {"size": recipe.size, "mean": each(recipe.mean), "std": each(recipe.std)}
    try:
        return Preprocessing.model_validate(
            fields | {"fill": fill, "handwriting": recipe.handwriting, "atlas": recipe.atlas}
        )
    except ValidationError as error:
        raise InputError(f"Bad input format, {reason(error)}. Check size, mean and std.") from error
