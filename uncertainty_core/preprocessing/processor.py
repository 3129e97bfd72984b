"""A pretrained network's own image processor, from timm, torchvision or transformers.

It is run, not rebuilt. What Doubtmap must know of it is measured on probe pictures: the
normalisation, the order of the colours, and which part of a picture it keeps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Literal, Self

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.image import Box, Pixels, resize, to_bytes
from uncertainty_core.parameters import Record

MAX_ASPECT = 32  # resizing a thinner strip by its shorter side would fill the memory
PROBE_SIDE = 64
PROBE_COLOUR = (200, 120, 40)


@dataclass(frozen=True)
class InputFormat:
    """What a processor makes of a square picture. ``mean`` and ``std`` are for pixels in [0, 1]."""

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool
    proportional: bool


class Processor(Record):
    """Its library's own ``settings``, which name no code outside that library."""

    library: Literal["timm", "torchvision", "transformers"]
    settings: dict[str, Any]
    grey: bool = False

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @classmethod
    def of_timm(cls, config: dict[str, Any]) -> Self:
        """For a ``pretrained_cfg``."""
        from timm.data import resolve_data_config

        settings = resolve_data_config(pretrained_cfg=config)
        is_grey = settings["input_size"][0] == 1
        if is_grey:
            settings |= {key: [float(np.mean(settings[key]))] for key in ("mean", "std")}
        listed = {k: list(x) if isinstance(x, tuple) else x for k, x in settings.items()}
        return cls(library="timm", settings=listed, grey=is_grey)

    @property
    def format(self) -> InputFormat:
        return _measured_format(self)

    def apply(self, pixels: Pixels) -> tuple[Pixels, Box]:
        """The picture that the network gets, and the part of ``pixels`` that it covers."""
        size = pixels.shape[:2]
        height, width = (min(side, MAX_ASPECT * min(size)) for side in size)
        picture = _picture(self, to_bytes(resize(pixels, (height, width))))
        top, left, bottom, right = np.round(_kept(self, height, width) * (size * 2), 2).tolist()
        return picture, (top, left, bottom, right)


def import_transformers(needed_by: str) -> Any:
    if not find_spec("transformers"):
        raise InputError(
            f'{needed_by} needs transformers. In the checkout, run: pip install ".[transformers]"'
        )
    import transformers

    return transformers


@lru_cache(16)
def _transform(processor: Processor) -> Callable[[PIL.Image.Image], Tensor]:
    settings = processor.settings
    if processor.library == "timm":
        from timm.data import create_transform

        return create_transform(**settings)
    if processor.library == "torchvision":
        from torchvision.models import get_weight

        return get_weight(settings["weights"]).transforms()
    library = import_transformers("The model's image processor")
    kind = getattr(library, settings["image_processor_type"])
    if not issubclass(kind, library.BaseImageProcessor):
        raise TypeError(f"{kind.__name__} is no image processor")
    own = kind.from_dict(dict(settings))
    return lambda picture: own(picture, return_tensors="pt")["pixel_values"][0]


def _run(processor: Processor, samples: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The network's input, as ``(H, W, C)``."""
    picture = PIL.Image.fromarray(samples).convert("L" if processor.grey else "RGB")
    try:
        with torch.device("cpu"):  # whichever the caller has made the default
            return _transform(processor)(picture).permute(1, 2, 0).float().numpy()
    except InputError:
        raise
    except Exception as error:  # three libraries, which raise many kinds
        raise InputError(
            f"The image processor from {processor.library} fails ({reason(error)}). Load the "
            "network yourself, and pass it to uc.wrap with size, mean and std."
        ) from error


def _picture(processor: Processor, samples: NDArray[np.uint8]) -> Pixels:
    """The network's input with its normalisation undone."""
    known = processor.format
    std, mean = np.array([known.std, known.mean], np.float32)
    picture = _run(processor, samples) * std + mean
    picture = picture[..., 0] if processor.grey else picture[..., :: -1 if known.bgr else 1]
    return np.ascontiguousarray(picture.clip(0, 1))


@lru_cache(16)
def _measured_format(processor: Processor) -> InputFormat:
    def flat(colour: Any, width: int = PROBE_SIDE) -> NDArray[np.float32]:
        return _run(processor, np.full((PROBE_SIDE, width, 3), colour, np.uint8))

    def middle(output: NDArray[np.float32]) -> NDArray[np.float64]:
        return output[output.shape[0] // 2, output.shape[1] // 2].astype(np.float64)

    colour = np.array(PROBE_COLOUR[:1] if processor.grey else PROBE_COLOUR)
    square, wide = flat(0), flat(colour, 2 * PROBE_SIDE)
    with np.errstate(all="ignore"):
        std = 1 / (middle(flat(255)) - middle(square))
        mean = -middle(square) * std
        seen = 255 * (middle(wide) * std + mean)
    rgb, bgr = (seen.round().tolist() == each.tolist() for each in (colour, colour[::-1]))
    if not (rgb or bgr):
        raise InputError(
            "The network's image processor does more to colours than scale them. Put those steps "
            "and the network in one module, and pass that to uc.wrap."
        )
    return InputFormat(
        size=(square.shape[0], square.shape[1]),
        mean=tuple(float(f"{round(x, 7):.6g}") for x in mean),
        std=tuple(float(f"{x:.6g}") for x in std),
        bgr=not rgb,
        proportional=wide.shape != square.shape,
    )


@lru_cache(256)
def _kept(processor: Processor, height: int, width: int) -> NDArray[np.float64]:
    """The output's box, in shares of the picture's sides. It reaches outside where that is padded.

    A ramp across the picture tells where each pixel of the output came from.
    """
    shape = np.multiply((height, width), -(-PROBE_SIDE // min(height, width)))
    ends = []
    for axis, side in enumerate(shape):
        ramp = 0.1 + 0.8 * (np.arange(side) + 0.5) / side  # so that black or white is padding
        probe = np.broadcast_to(to_bytes(np.expand_dims(ramp, 1 - axis)), shape)
        output = np.atleast_3d(_picture(processor, probe))[..., 0].swapaxes(0, axis)
        line = (output[:, output.shape[1] // 2] - 0.1) / 0.8
        on_ramp = np.flatnonzero((line >= -0.01) & (line <= 1.01) & (np.gradient(line) > 1e-5))
        inner = on_ramp[len(on_ramp) // 10 : len(on_ramp) - len(on_ramp) // 10]
        across, start = np.polyfit((inner + 0.5) / len(line), line[inner], 1)
        ends.append([start, start + across])
    box = np.array(ends).T.ravel()
    return np.where(np.abs(box - box.round()) < 0.004, box.round(), box)
