"""Perturb an image step by step, and explain every step (UAM figure 4)."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import cv2
import numpy as np
import pandas as pd
import PIL.Image
from pydantic import Field, FiniteFloat, model_validator

from uncertainty_core.analysis.attack import attacked
from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.explanation import Findings, Options, Request
from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Image, Pixels, resize, to_bytes
from uncertainty_core.networks.segmentation import Focus, focused
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import Progress, renamed, silent

ChangeName = Literal[
    "rotation", "noise", "blur", "brightness", "contrast", "jpeg", "blend", "attack", "evasion"
]

_RADIUS = "L2 length of the change, for pixels in [0, 1]"
CornerFill = Literal["auto", "fill", "mirror"]


@dataclass(frozen=True)
class ChangeContext:
    """What a change may need beside the pixels and the amount.

    Attributes:
        fill: The colour of a rotated image's corners; ``None`` mirrors the image into them.
        other: The pixels to blend towards.
    """

    fill: tuple[float, ...] | None
    other: Pixels
    seed: int


@dataclass(frozen=True)
class Change:
    """A perturbation. ``apply`` is missing for the attacks, which need the model.

    Attributes:
        axis: What the amount is, with its unit.
        label: Formats an amount.
        usual, limits: The first and last amount, by default and at most.
    """

    title: str
    axis: str
    label: str
    usual: tuple[float, float]
    limits: tuple[float, float]
    apply: Callable[[Pixels, float, ChangeContext], Pixels] | None = None


def rotate(pixels: Pixels, degrees: float, context: ChangeContext) -> Pixels:
    """Anticlockwise about the centre, within the same frame."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1).round(9)
    border = cv2.BORDER_REFLECT if context.fill is None else cv2.BORDER_CONSTANT
    turned = cv2.warpAffine(
        pixels, matrix, (width, height), borderMode=border, borderValue=context.fill or (0,)
    )
    return np.asarray(turned, np.float32)


def _noise(pixels: Pixels, deviation: float, context: ChangeContext) -> Pixels:
    pattern = np.random.default_rng(context.seed).standard_normal(pixels.shape, np.float32)
    return pixels + deviation * pattern


def _blur(pixels: Pixels, percent: float, _: ChangeContext) -> Pixels:
    deviation = percent / 100 * min(pixels.shape[:2])
    blurred = cv2.GaussianBlur(pixels, (0, 0), deviation) if percent else pixels
    return np.asarray(blurred, np.float32)


def _brighten(pixels: Pixels, shift: float, _: ChangeContext) -> Pixels:
    return pixels + shift


def _contrast(pixels: Pixels, factor: float, _: ChangeContext) -> Pixels:
    return pixels + (factor - 1) * (pixels - pixels.mean())


def _compress(pixels: Pixels, quality: float, _: ChangeContext) -> Pixels:
    buffer = io.BytesIO()
    PIL.Image.fromarray(to_bytes(pixels)).save(buffer, "JPEG", quality=round(quality))
    return (np.asarray(PIL.Image.open(buffer)) / 255).astype(np.float32)


def _blend(pixels: Pixels, share: float, context: ChangeContext) -> Pixels:
    return ((1 - share) * pixels + share * context.other).astype(np.float32)


CHANGES: dict[ChangeName, Change] = {
    "rotation": Change(
        "Rotation", "Degrees anticlockwise", "{:.3g}°", (0, 180), (-360, 360), rotate
    ),
    "noise": Change("Noise", "Deviation of Gaussian noise", "σ {:.2f}", (0, 0.45), (0, 1), _noise),
    "blur": Change("Blur", "Deviation, in % of the side", "{:.3g}%", (0, 9), (0, 25), _blur),
    "brightness": Change("Brightness", "Added", "{:+.2f}", (-0.45, 0.45), (-1, 1), _brighten),
    "contrast": Change("Contrast", "Factor", "× {:.2f}", (0.1, 1.9), (0, 4), _contrast),
    "jpeg": Change("JPEG quality", "JPEG quality", "q {:.0f}", (1, 91), (1, 100), _compress),
    "blend": Change("Blend", "Share of the second image", "{:.0%}", (0, 1), (0, 1), _blend),
    "attack": Change("Attack", _RADIUS, "ε {:.2f}", (0, 3.6), (0, 10)),
    "evasion": Change("Attack on CLEAR too", _RADIUS, "ε {:.2f}", (0, 3.6), (0, 10)),
}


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
    cut: AnatomyMask | None

    def table(self) -> pd.DataFrame:
        """A row per frame: the columns of ``uc.score``, and each class's probability."""
        columns = [f"p({name})" for name in self.frames[0].origin.classes]
        return pd.DataFrame(
            {"amount": amount, **frame.row(), "adjusted_dissonance": frame.adjusted.dissonance}
            | dict(zip(columns, frame.opinion.probability, strict=True))
            for amount, frame in zip(self.amounts, self.frames, strict=True)
        )


class SweepRequest(Request[Sweep]):
    """What a sweep changes and how far. ``uc.sweep`` documents it. A second input ends a blend."""

    kind: Literal["sweep"] = "sweep"
    options: Options = Options()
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
        first, last = self.span or CHANGES[self.change].usual
        return np.linspace(first, last, self.frames).round(9).tolist()


def sweep(
    model: Model,
    image: Image,
    request: SweepRequest,
    other: Image | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Both images are already fitted, and the changed ones are not fitted again."""
    change, fill = CHANGES[request.change], model.spec.preprocessing.fill
    if request.change == "blend" and other is None:
        raise InputError("A blend needs a second image. Give one to blend towards.")
    # On a plain ground, corners of its colour do not show. On a photo, they would be the finding.
    mirrored = request.corners == "mirror" or (request.corners == "auto" and any(fill))
    if change.apply:
        towards = resize((other or image).pixels, image.size)
        context = ChangeContext(None if mirrored else fill, towards, request.options.seed)
        changed = (change.apply(image.pixels, amount, context) for amount in request.amounts)
        images = [Image(pixels.clip(0, 1).astype(np.float32)) for pixels in changed]
    else:
        evade = request.change == "evasion"
        images = unstack(attacked(model, stack([image]), request.amounts, evade, progress))
    report = renamed(progress, "{stage} maps")
    with focused(Focus(_followed_class(model, image, request.options))):
        frames = explain_many(model, images, request.options, progress=report)
    colour = "the data's mean colour" if any(fill) else "black, the data's ground"
    notes = {
        "rotation": "The corners are filled "
        + ("by mirroring." if mirrored else f"with {colour}."),
        "attack": "Projected gradient steps push the image out of its class.",
        "evasion": "Projected gradient steps push the image out of its class, and keep its latent "
        "conflict low.",
    }
    cut = _cut(request, [image, other] if other and request.change == "blend" else [image])
    return Sweep(change, request.amounts, frames, notes.get(request.change, ""), cut)


def _followed_class(model: Model, image: Image, options: Options) -> int | None:
    """A segmenter's scores stay with one class's region, though another grows larger."""
    if "regions" not in model.spec.gives:
        return None
    if options.target is not None:
        return model.spec.class_named(options.target)
    return int(evidence_of(model, stack([image])).argmax())


def _cut(request: SweepRequest, images: Sequence[Image]) -> AnatomyMask | None:
    """From the unchanged images, since noise or a blend hides where the anatomy ends."""
    if not (cuts := [cut.at(images[0].size) for each in images if (cut := AnatomyMask.of(each))]):
        return None
    inside = np.all([cut.anatomy for cut in cuts], axis=0).astype(np.float32)
    turns = request.amounts if request.change == "rotation" else [0.0] * request.frames
    masks = [rotate(inside, each, ChangeContext(None, inside, 0)) > 0.5 for each in turns]
    return AnatomyMask(np.stack(masks), any(cut.burned_in for cut in cuts))
