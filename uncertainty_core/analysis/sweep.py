"""Change an image step by step, and explain every step (UAM figure 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat, model_validator

from uncertainty_core.analysis.attack import attacked
from uncertainty_core.analysis.changes import CHANGES, Change, ChangeContext, ChangeName, rotate
from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.anatomy import Cut
from uncertainty_core.inputs.image import Image, resize
from uncertainty_core.networks.preprocessing import stack, unstack
from uncertainty_core.parameters import Parameters
from uncertainty_core.progress import Progress, renamed, silent

CornerFill = Literal["auto", "fill", "mirror"]


class SweepSettings(Parameters):
    """What a sweep changes and how far. ``uc.sweep`` documents it."""

    change: ChangeName = "rotation"
    span: tuple[FiniteFloat, FiniteFloat] | None = None
    frames: Annotated[int, Field(ge=2, le=181)] = 19
    corners: CornerFill = "auto"

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        low, high = CHANGES[self.change].limits
        if not all(low <= end <= high for end in self.span or ()):
            raise ValueError(f"the span of {self.change} must be within {low:g} to {high:g}")
        return self

    @property
    def amounts(self) -> list[float]:
        return (
            np.linspace(*(self.span or CHANGES[self.change].usual), self.frames).round(9).tolist()
        )


@dataclass(frozen=True, eq=False)
class Sweep:
    """An explanation for each amount.

    Attributes:
        note: How the images were made, if need be.
        cut: For a scan, with each frame's anatomy.
    """

    change: Change
    amounts: Sequence[float]
    frames: Sequence[Findings]
    note: str
    cut: Cut | None

    def table(self) -> pd.DataFrame:
        """A row per frame: the columns of ``uc.score``, and each class's probability."""
        return pd.DataFrame(
            {"amount": amount}
            | frame.row()
            | {"adjusted_dissonance": frame.adjusted.dissonance}
            | dict(
                zip(
                    (f"p({x})" for x in frame.origin.classes),
                    frame.opinion.probability,
                    strict=True,
                )
            )
            for amount, frame in zip(self.amounts, self.frames, strict=True)
        )


def sweep(
    model: Model,
    image: Image,
    settings: SweepSettings,
    options: Options,
    other: Image | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Both images are already fitted, and the changed ones are not fitted again."""
    change, fill = CHANGES[settings.change], model.spec.preprocessing.fill
    if settings.change == "blend" and other is None:
        raise InputError("A blend needs a second image. Give one to blend towards.")
    # On a plain ground, corners of its colour do not show. On a photo, they would be the finding.
    mirrored = settings.corners == "mirror" or (settings.corners == "auto" and any(fill))
    if change.apply:
        towards = resize((other or image).pixels, image.size)
        setting = ChangeContext(None if mirrored else fill, towards, options.seed)
        changed = (change.apply(image.pixels, amount, setting) for amount in settings.amounts)
        images = [Image(pixels.clip(0, 1).astype(np.float32)) for pixels in changed]
    else:
        evade = settings.change == "evasion"
        images = unstack(attacked(model, stack([image]), settings.amounts, evade, progress))
    frames = explain_many(model, images, options, progress=renamed(progress, "{stage} maps"))
    colour = "the data's mean colour" if any(fill) else "black, the data's ground"
    notes = {
        "rotation": "The corners are filled "
        + ("by mirroring." if mirrored else f"with {colour}."),
        "attack": "Projected gradient steps push the image out of its class.",
        "evasion": "Projected gradient steps push the image out of its class, and keep its latent "
        "conflict low.",
    }
    cut = _cut(settings, [image, other] if other and settings.change == "blend" else [image])
    return Sweep(change, settings.amounts, frames, notes.get(settings.change, ""), cut)


def _cut(settings: SweepSettings, images: Sequence[Image]) -> Cut | None:
    """From the unchanged images, since noise or a blend hides where the anatomy ends."""
    if not (cuts := [cut.at(images[0].size) for each in images if (cut := Cut.of(each))]):
        return None
    inside = np.all([cut.anatomy for cut in cuts], axis=0).astype(np.float32)
    turns = settings.amounts if settings.change == "rotation" else [0.0] * settings.frames
    masks = [rotate(inside, each, ChangeContext(None, inside, 0)) > 0.5 for each in turns]
    return Cut(np.stack(masks), any(cut.burned_in for cut in cuts))
