"""Ask a model about images."""

import operator
import os
from collections.abc import Iterable, Sized
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm.auto import tqdm

from uncertainty_core.analysis import explain as analysis
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.api.exporting import source_of
from uncertainty_core.api.results import Explanation, thumbnail
from uncertainty_core.attribution import MethodChoice
from uncertainty_core.attribution.fullgrad import full_gradients
from uncertainty_core.attribution.protocol import ClassScore, differentiable, linearised_forward
from uncertainty_core.bundles.model import AnyModel, Model, locked, require_opinions
from uncertainty_core.bundles.spec import Description
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.devices import network_lock, reset_grad_mode
from uncertainty_core.errors import InputError, warn
from uncertainty_core.inputs.datasets.memory import iter_images
from uncertainty_core.inputs.read import ImageSource, read_for_model
from uncertainty_core.maps import conflict
from uncertainty_core.networks import own
from uncertainty_core.networks.outputs import ScoreNetwork
from uncertainty_core.preprocessing.fitting import Fit, reader_for
from uncertainty_core.tasks.protocol import ScoreOptions
from uncertainty_core.tasks.registry import task_of

BAR_AFTER_SECONDS = 1


@reset_grad_mode()
def explain(
    model: Model,
    image: ImageSource,
    method: MethodChoice = "auto",
    *,
    target: str | int | None = None,
    versus: str | int | None = None,
    maps: Iterable[str] | None = None,
    layer: str | None = None,
    preprocessed: bool = False,
    fit: Fit = "auto",
    preset: Preset | None = None,
    threshold: float = 0.1,
    adjusted_maps: bool | None = None,
    steps: int = 32,
    samples: int = 64,
    seed: int = 0,
    background: Iterable[ImageSource] = (),
) -> Explanation:
    """Show where in ``image`` the model has belief, lacks evidence, or finds conflicting evidence.

    Args:
        image: Anything that ``read_image`` takes.
        method: ``"local"``, which shows what each part of the image is taken for; ``"fullgrad"``,
            ``"ig"``, ``"shap"`` or ``"gradcam"``, which show what the answer rests on; or your
            own ``function(network, x, class_index)``, which returns attributions, ``H x W`` or
            shaped like ``x``. ``"auto"`` is local opinions where the model has them, else FullGrad.
        target: The class of the belief map, by name or index. By default, the predicted one.
        versus: The class that the ``contrast`` map sets ``target`` against; giving it adds that
            map. By default, and where it is the predicted class and no ``target`` is given, the
            most believed other class.
        maps: The maps to make and to draw, in order. Belief, vacuity and dissonance are always
            made, and by default drawn; so is ``"classes"`` for local opinions, which also make
            ``"doubt"``.
        layer: For Grad-CAM, a name from the network's ``named_modules()``.
        preprocessed: The image is a ``C x H x W`` tensor that is normalised for the network.
        fit: ``"auto"`` inverts, crops and centres a digit for a handwriting model, unless it is in
            the model's form already. ``"resize"`` does none of that.
        preset: CLEAR's ``"default"`` or ``"paper"``; by default, the model's usual one.
        threshold: The belief above which a class counts as a rival in the dissonance map.
        adjusted_maps: Weigh the maps by the opinion after CLEAR. By default, only a segmentation
            model's are, each position by its own features.
        steps: For Integrated Gradients.
        samples, seed, background: For SHAP. The background defaults to the model's own.
    """
    options = Options.for_model(
        require_opinions(model),
        method,
        target=target,
        versus=versus,
        maps=maps,
        layer=layer,
        fit=fit,
        preset=preset,
        threshold=threshold,
        adjusted_maps=adjusted_maps,
        steps=steps,
        samples=samples,
        seed=seed,
    )
    read = reader_for(model.spec.preprocessing, preprocessed)
    picture, others = read(image), list(iter_images(background))
    backdrop = list(map(read, others))
    found = analysis.explain_image(model, picture, options, backdrop, run=locked)
    for warning in found.warnings:
        warn(warning)
    sources = tuple(map(source_of, [image, *others], [picture, *backdrop]))
    return Explanation(**vars(found), _sources=sources, _thumbnail=thumbnail(picture))


@reset_grad_mode()
def explain_many(
    model: Model,
    images: Iterable[Any],
    method: MethodChoice = "auto",
    *,
    preprocessed: bool = False,
    background: Iterable[ImageSource] = (),
    progress: bool = True,
    **options: Any,
) -> list[Explanation]:
    """``explain`` for each image, with passes shared among them. It takes the same options.

    Args:
        images: A list, a batch, a ``Dataset`` or a ``DataLoader``.
        progress: Show a bar, once the work has taken a second.
    """
    request = Options.for_model(require_opinions(model), method, **{"fit": "auto"} | options)
    preprocessing = model.spec.preprocessing
    analysis.check_request(model, request)
    read, others = reader_for(preprocessing, preprocessed), list(iter_images(background))
    backdrop = list(map(read, others))
    shared = tuple(map(source_of, others, backdrop))
    backdrop = [preprocessing.fit(each, request.fit) for each in backdrop]
    waiting, results = iter_images(images), list[Explanation]()
    total = _count(images)
    with tqdm(total=total, unit="image", delay=BAR_AFTER_SECONDS, disable=not progress) as bar:

        def report(_stage: str, done: float) -> None:
            bar.update(len(results) + int(done * len(fitted)) - bar.n)

        while sources := list(islice(waiting, model.batch_size)):
            fitted, originals = [], []
            for source in sources:
                picture = read(source)
                fitted.append(preprocessing.fit(picture, request.fit))
                originals.append(((source_of(source, picture), *shared), thumbnail(picture)))
            found = locked(analysis.explain_many, model, fitted, request, backdrop, progress=report)
            for each, (made_from, small) in zip(found, originals, strict=True):
                results.append(Explanation(**vars(each), _sources=made_from, _thumbnail=small))
            report("", 0)
    for warning in dict.fromkeys(each for result in results for each in result.warnings):
        warn(warning)
    return results


def _count(images: Any) -> int | None:
    listed = images.dataset if hasattr(images, "batch_sampler") else images
    return len(listed) if isinstance(listed, Sized) else None


@reset_grad_mode()
def conflict_map(model: Model, image: ImageSource, *, fit: Fit = "auto") -> NDArray[np.float32]:
    """Where ``image`` is unlike the calibration images: ``(H, W)`` of the model input, in [0, 1].

    The scale is fixed. Only one calibration image in a hundred reaches 0.5 anywhere.
    """
    fitted = require_opinions(model).spec.preprocessing.fit(read_for_model(image), fit)
    return locked(conflict.conflict_map, model, fitted)


@reset_grad_mode()
def fullgrad(network: nn.Module, x: Tensor, classes: Iterable[int]) -> NDArray[np.float32]:
    """FullGrad maps for any network, ``(len(classes), H, W)``, each in [0, 1].

    Warns if the network is one for which FullGrad is not complete.

    Args:
        network: Maps a batch to class scores. It runs in evaluation mode and is left as it was.
        x: ``(1, C, H, W)``, preprocessed.
    """
    if not (isinstance(x, Tensor) and x.is_floating_point() and x.ndim == 4 and len(x) == 1):
        raise InputError("x must be one preprocessed image. Pass a 1 x C x H x W float tensor.")
    try:
        indices = [operator.index(index) for index in classes]
    except TypeError as error:
        raise InputError("classes must be class indices. Pass a list such as [3, 5].") from error
    if not indices:
        return np.empty((0, *x.shape[2:]), np.float32)

    with network_lock(own.checked(network)):
        plain = network if own.is_plain(network) else own.working_copy(network)
        with differentiable(plain):
            forward = linearised_forward(ScoreNetwork(plain), x.to(next(plain.parameters(), x)))
            count = forward.scores.shape[-1]
            if not all(0 <= index < count for index in indices):
                raise InputError(f"The network has {count} classes. Choose from 0 to {count - 1}.")
            (found,) = full_gradients(forward, [list(map(ClassScore, indices))])
            maps = found.maps.cpu().float().numpy()
    if found.warning:
        warn(found.warning)
    return maps


@reset_grad_mode()
def score(
    model: AnyModel,
    images: Iterable[ImageSource] | pd.DataFrame | str | os.PathLike[str],
    *,
    fit: Fit = "resize",
    preset: Preset | None = None,
    preprocessed: bool = False,
    by_class: bool = False,
) -> pd.DataFrame:
    """A row per image, computed in batches and without maps.

    For a classifier the columns are ``label``, ``belief``, ``vacuity``, ``dissonance``,
    ``adjusted_vacuity``, ``conflict``, ``ood_score`` (higher is less familiar), ``p_value`` and
    ``unfamiliar``; the last two are missing where the model cannot judge familiarity. A regressor
    of tables takes a DataFrame or a CSV file in place of ``images``, and a detector gives a row per
    box. The manual lists their columns.

    Args:
        images: A list, a batch, a ``Dataset`` or a ``DataLoader``.
        by_class: Add the columns ``evidence_CLASS`` and ``probability_CLASS`` for each class.
    """
    options = ScoreOptions(fit, preset, preprocessed, by_class)
    if not isinstance(getattr(model, "spec", None), Description):
        require_opinions(model)  # which says how to get a model
    if not options.suit(model):
        raise InputError(
            "fit, preset, preprocessed and by_class are for classifiers. Leave them out."
        )
    return task_of(model.spec).score(model, images, options)
