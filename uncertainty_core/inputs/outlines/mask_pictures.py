"""From a mask's picture to its numbers: the palette, transparency and background are undone."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import PIL.Image
from PIL import ImageOps

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask
from uncertainty_core.inputs.outlines.mask_values import MAX_LABELS, border, outline_in
from uncertainty_core.inputs.pictures.deep import Samples
from uncertainty_core.inputs.pictures.pages import open_pages
from uncertainty_core.inputs.volumes.volume import tidy

MAX_PAINTED = 0.25  # of a picture whose background is not black; more may be the anatomy

_LOSSY = re.compile(rb"\xff\xd8|RIFF....WEBP(?!VP8L)|....ftyp", re.DOTALL)

Colour = tuple[float, ...]


def decode_masks(files: Sequence[File], name: str) -> Samples:
    """Every page, as ``(N, H, W, 1 or 3)`` samples that were never scaled."""
    planes = []
    for file in files:
        with open_pages(file) as pages:
            limits.check_volume(name, max(len(files), pages.count), *pages.size)
            decoded = [np.atleast_3d(pages.read(page)) for page in range(pages.count)]
        if len(decoded) == 1 and (labels := _palette_labels(file)) is not None:
            decoded = [labels[..., None]]
        planes += [_without_alpha(plane, file.name) for plane in decoded]
    if len({plane.shape[:2] for plane in planes}) > 1:
        raise InputError(f"The pictures of {name} differ in size. Save each at its slice's size.")
    return tidy(np.stack(np.broadcast_arrays(*planes)))[0]


def is_lossy(file: File) -> bool:
    with file.open() as stream:
        return bool(_LOSSY.match(stream.read(16)))


def background_of(pictures: Samples) -> Colour:
    """The colour along the edge. Floats and signed values are no colours, and have 0."""
    if pictures.dtype.kind != "u":
        return (0,)
    colour = np.median(border(pictures), (0, 1, 2)).round().tolist()
    return tuple(colour if len(set(colour)) > 1 else colour[:1])


def outline_in_pictures(
    pictures: Samples,
    name: str,
    lossy: bool = False,
    usual_background: Callable[[], Colour | None] = lambda: None,
) -> tuple[Mask, list[str]]:
    """What differs from the background, and notes.

    Args:
        usual_background: That of the masks beside this one, which tells a blank from a full one.
    """
    background = background_of(pictures)
    if not any(background):
        return outline_in(pictures.max(3), name, lossy=lossy)
    values = np.abs(pictures - np.array(background, np.float32)).max(3)
    if not values.any() and background != usual_background():
        raise InputError(
            f"{name} is all of one colour, and not black, so it could be empty or full. "
            "Save an empty mask as black."
        )
    mask, notes = outline_in(values, name, lossy=lossy)
    # Black may be the true background, around a large outline or inside a label for what to ignore.
    bright = pictures.max(3)
    has_labels = not lossy and ((bright > 0) & (bright <= MAX_LABELS)).any()
    is_unclear = not bright.all() and (has_labels or border(mask).any())
    if is_unclear or max(mask.mean(), border(mask).mean()) > MAX_PAINTED:
        raise InputError(
            f"The edge of {name} is not black, and which of its colours mark the outline is "
            "unclear. Save it white on black, as plt.imsave does with cmap='gray'."
        )
    return mask, [*notes, "The background is not black, so the outline is what differs from it."]


def _palette_labels(file: File) -> Samples | None:
    """A palette PNG's indices, where its colours would hide a label or one for what to ignore."""
    with file.open() as stream:
        head = stream.read(26)
        if not (head.startswith(b"\x89PNG") and head[25] == 3):
            return None
        picture = ImageOps.exif_transpose(PIL.Image.open(stream, formats=["PNG"]))
        indices, colours = np.asarray(picture), picture.convert("RGBA").getcolors() or ()
    used = np.unique(indices)
    hides = len(colours) < len(used) or (used[-1] == 255 and len(used) > 2)
    return indices if hides and used[0] == 0 and len(used) <= MAX_LABELS else None


def _without_alpha(plane: Samples, name: str) -> Samples:
    """Where parts are transparent, the outline is the rest, whatever its colour."""
    if plane.shape[2] not in (2, 4):
        return plane
    colours, alpha = plane[..., :-1], plane[..., -1:]
    if alpha.min() == alpha.max():
        return colours if alpha.any() or np.ptp(colours, (0, 1)).any() else alpha
    painted = alpha[..., 0] > alpha.max() / 2
    if painted.mean() > MAX_PAINTED and np.ptp(colours[painted], 0).any():
        raise InputError(
            f"{name} has both transparency and colours, and either could be the outline. "
            "Save it white on black."
        )
    return alpha
