"""Ask a model about images."""

import operator
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.api.exporting import Exportable
from uncertainty_core.api.scoring import several
from uncertainty_core.api.sources import Sources
from uncertainty_core.attribution import MethodName
from uncertainty_core.attribution.forward import differentiable, run_forward
from uncertainty_core.attribution.fullgrad import full_gradients
from uncertainty_core.attribution.protocol import Attribution
from uncertainty_core.attribution.targets import ClassScore, Outputs
from uncertainty_core.backend.loading import classifier
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import DoubtmapWarning, InputError
from uncertainty_core.figures.exhibit import Exhibit
from uncertainty_core.inputs.read import ImageSource, read_image
from uncertainty_core.maps import conflict
from uncertainty_core.networks.features import first_tensor
from uncertainty_core.networks.preprocessing import Fit
from uncertainty_core.progress import Progress, silent
from uncertainty_core.views.maps import exhibit_of


@dataclass(frozen=True, eq=False)
class Explanation(Findings, Exportable):
    """What a model makes of one image: its opinion, CLEAR's findings and the maps."""

    _sources: Sources = field(default=Sources(), repr=False)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``figure.png``, ``arrays.npz`` and ``manifest.json`` into ``folder``.

        An earlier result there is replaced. Any other file of those names is an error.
        """
        from uncertainty_core.figures.saved_result import FIGURE, save_result  # slow to import

        self._sources.check_spared(Path(folder).expanduser() / FIGURE)
        save_result(self, Path(folder).expanduser())

    def over_original(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """One of the maps at the size of the image as it was read; NaN outside any crop.

        Whole numbers, such as the class indices of the ``classes`` map, are not blended.
        """
        assert self.image.frame
        return self.image.frame.lay(np.asarray(values))

    def _exhibit(self) -> Exhibit[object]:
        return exhibit_of(self)


def explain(
    model: Model,
    image: ImageSource,
    method: MethodName = "fullgrad",
    *,
    target: str | int | None = None,
    versus: str | int | None = None,
    maps: Iterable[str] | None = None,
    fit: Fit = "resize",
    preset: Preset | None = None,
    threshold: float = 0.1,
    adjusted_maps: bool = False,
    steps: int = 32,
    samples: int = 64,
    seed: int = 0,
    background: Iterable[ImageSource] = (),
) -> Explanation:
    """Show where in ``image`` the model has belief, lacks evidence, or is in two minds.

    Args:
        image: Anything that ``read_image`` takes.
        method: ``"fullgrad"``, ``"ig"``, ``"shap"`` or ``"gradcam"``, which show what the answer
            rests on; or ``"local"``, which shows what each part of the image is taken for.
        target: The class of the belief map, by name or index. By default, the predicted one.
        versus: The class that the ``contrast`` map sets ``target`` against; giving it adds that
            map. By default, and where it is the predicted class and no ``target`` is given, the
            most believed other class.
        maps: The maps to make and to draw, in order. Belief, vacuity and dissonance are always
            made, and by default drawn; so is ``"classes"`` for local opinions.
        fit: ``"auto"`` also inverts, crops and centres a digit for a handwriting model.
        preset: CLEAR's ``"default"`` or ``"paper"``; by default, the model's usual one.
        threshold: The belief above which a class counts as a rival in the dissonance map.
        adjusted_maps: Weigh the maps by the opinion after CLEAR.
        steps: For Integrated Gradients.
        samples, seed, background: For SHAP. The background defaults to the model's own.
    """
    options = Options.of(
        method=method,
        target=target,
        versus=versus,
        maps=maps,
        fit=fit,
        preset=preset,
        threshold=threshold,
        adjusted_maps=adjusted_maps,
        steps=steps,
        samples=samples,
        seed=seed,
    )
    model, given = classifier(model), [image, *several(background)]
    images = list(map(read_image, given))
    result = BACKEND.explain(model, images[0], options, images[1:])
    for warning in result.warnings:
        warnings.warn(warning, DoubtmapWarning, stacklevel=2)
    own_maps = replace(result.maps, by_class=dict(result.maps.by_class))  # the cache keeps its own
    return Explanation(**vars(replace(result, maps=own_maps)), _sources=Sources.of(given, images))


def conflict_map(model: Model, image: ImageSource, *, fit: Fit = "resize") -> NDArray[np.float32]:
    """Where ``image`` is unlike the calibration images: ``(H, W)`` of the model input, in [0, 1].

    The scale is fixed. Only one calibration image in a hundred reaches 0.5 anywhere.
    """
    fitted = classifier(model).spec.preprocessing.fit(read_image(image), fit)
    return BACKEND.compute(conflict.conflict_map, model, fitted).copy()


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

    def job(_tick: Progress) -> Attribution:
        with differentiable(network):
            forward = run_forward(lambda batch: Outputs(first_tensor(network(batch))), x)
            count = forward.outputs.scores.shape[-1]
            if not all(0 <= index < count for index in indices):
                raise InputError(f"The network has {count} classes. Choose from 0 to {count - 1}.")
            return full_gradients(forward, [list(map(ClassScore, indices))])[0]

    attribution = BACKEND.local.turns.run(network, job, silent)
    if attribution.warning:
        warnings.warn(attribution.warning, DoubtmapWarning, stacklevel=2)
    return attribution.maps.cpu().float().numpy()
