"""Binarise a mask: which of its values mark the outline, and whether it is a mask at all.

Pictures, label volumes and DICOM all come to ``outline_in``, as ``(N, H, W)`` numbers with 0 for
background. A picture's palette, transparency and background colour are undone first.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import PIL.Image
from PIL import ImageOps

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask, Samples
from uncertainty_core.inputs.pictures.pages import open_pages
from uncertainty_core.inputs.volumes.volume import sanitise

MAX_LABELS = 32
MAX_COVERED = 0.9
MAX_UNDECIDED = 0.1  # of a scan's voxels; a lesion's blurred rim takes far fewer, and a head more
EDGE = 3  # voxels, over which resampling or compression blends a mask
OVERSHOOT = 0.5  # of a step, by cubic or sinc interpolation, at its very worst
WHITES = (255, 65535)  # beside small labels, also the usual ones for what to ignore
MAX_PAINTED = 0.25  # of a picture whose background is not black; more may be the anatomy

_LOSSY = re.compile(rb"\xff\xd8|RIFF....WEBP(?!VP8L)|....ftyp", re.DOTALL)

Colour = tuple[float, ...]


def outline_in(
    values: Samples, name: str, scan_voxels: int = 0, lossy: bool = False
) -> tuple[Mask, list[str]]:
    """The outline in labels, probabilities, or a mask that was resampled or compressed; and notes.

    Args:
        lossy: Whether the file's format, such as JPEG, changes values.

    Raises:
        InputError: The values are a scan's, or could be meant in more than one way.
    """
    notes = _check_negatives(values, name)
    values = values.clip(0)
    levels = np.unique(values[values > 0])
    if lossy and len(levels):
        return _binarise_blurred(values, name, ripple=0.2)
    if len(levels) <= 1 and values.min() == 0:
        return values > 0, notes
    top, misses = float(levels[-1]), np.abs(levels - np.rint(levels, dtype=np.float64))
    if top <= MAX_LABELS < len(levels):
        undecided = np.count_nonzero(np.abs(values - values.round()) > 0.1)
        if undecided > MAX_UNDECIDED * max(values.size, scan_voxels):
            raise _not_a_mask(name)
    if top <= 1 + OVERSHOOT and misses.any():
        mask, said = above_half(values, name)
    elif top <= MAX_LABELS and misses.max() > 0.02:  # a stored slope leaves labels a little off
        mask, said = _blended_labels(values, name)
    elif top > MAX_LABELS and (len(levels) > MAX_LABELS or _is_blurred(values, levels)):
        mask, said = _binarise_blurred(values, name, ripple=0.05)
    else:
        mask, said = values > 0.5, _join_notes(np.unique(levels[levels > 0.5].round()), name)
    return mask, notes + said


def above_half(shares: Samples, name: str) -> tuple[Mask, list[str]]:
    """The outline in values that run from 0 to 1."""
    mask = shares > 0.5
    if not mask.any() and shares.min() == 0 and 1 < len(np.unique(shares)) <= MAX_LABELS:
        raise InputError(
            f"{name} holds a few fractions, none above a half, which could be labels or "
            "probabilities. Save it with 1 inside the outline and 0 outside."
        )
    return mask, ["The values are fractions, so the outline is what is above 0.5."]


def check_background(mask: Mask, name: str) -> None:
    """A lesion does not surround its scan. ``mask`` covers the whole of that."""
    if mask.mean() > MAX_COVERED or border(mask).mean() > 0.5:
        raise InputError(
            f"{name} marks nearly all of the scan, or most of its edge. "
            "Save it with 0, or black, outside the outline."
        )


def border(slices: Samples) -> Samples:
    """The outermost pixels of each slice."""
    return np.concatenate([slices[:, [0, -1]], slices[:, :, [0, -1]].swapaxes(1, 2)], 2)


def _check_negatives(values: Samples, name: str) -> list[str]:
    """They are an undershoot, or a label for what to ignore, as nnU-Net's -1 is."""
    lowest, top = float(values.min()), float(values.max())
    if lowest > -OVERSHOOT * max(top, 1) and (lowest >= 0 or values.dtype.kind == "f"):
        return []
    if len(np.unique(values[values < 0])) > 1:
        if lowest > -OVERSHOOT * top:
            return []
        raise InputError(
            f"{name} has many negative values, as a scan, logits or a distance map has, and an "
            "outline has not. Save it with 1 inside the outline and 0 outside."
        )
    # With no other label, it must lie around the anatomy, or it may be 255 in a signed byte.
    if top < 0 or (top == 0 and not (values[:, [0, -1]][:, :, [0, -1]] < 0).any()):
        raise InputError(
            f"The only label of {name} is {lowest:g}, which could mark a lesion or what to ignore. "
            "Save it with 1 inside the outline and 0 outside."
        )
    return [f"The label {lowest:g} is taken to be outside the outline."]


def _join_notes(labels: Samples, name: str) -> list[str]:
    if len(labels) < 2:
        return []
    if labels[-1] in WHITES and labels[-2] <= MAX_LABELS:
        raise InputError(
            f"{name} has {labels[-1]:.0f} beside the label {labels[0]:.0f}, so it could mark a "
            "lesion or what to ignore. Save it with 1 inside the outline and 0 outside."
        )
    return [f"The {len(labels)} labels were joined into one outline."]


def _blended_labels(values: Samples, name: str) -> tuple[Mask, list[str]]:
    """Small labels after interpolation, which leaves their insides whole numbers."""
    marked = values[values > 0.5]
    whole = marked[np.abs(marked - marked.round()) < 0.1].round()
    labels, counts = np.unique(whole, return_counts=True)
    if len(whole) < 0.3 * len(marked):  # chance gives 0.2
        raise _not_a_mask(name)
    half = labels[counts >= 0.2 * counts.max()][0] / 2
    return values > half, [f"The labels are blended, so the outline is what is above {half:g}."]


def _is_blurred(values: Samples, levels: Samples) -> bool:
    """Whether a few values are the blends of one label. Labels are small, evenly spaced or flat."""
    thirds = len(levels) == 3 and np.allclose(levels / levels[0], (1, 2, 3), atol=0.02)
    if len(levels) < 3 or levels[-2] <= MAX_LABELS or thirds:
        return False
    corner = values[:, 1:, 1:]
    flat = (corner == values[:, 1:, :-1]) & (corner == values[:, :-1, 1:])
    if levels[-1] in WHITES:  # a blend of two slices is flat too, but lies between them
        below, own, above = corner[:-2], corner[1:-1], corner[2:]
        flat[1:-1] &= (own <= np.minimum(below, above)) | (own >= np.maximum(below, above))
    faint = (corner > 0) & (corner < levels[-1])
    return bool((faint & flat).sum() < faint.sum() / 3)


def _binarise_blurred(values: Samples, name: str, ripple: float) -> tuple[Mask, list[str]]:
    """One bright label with a grey edge and faint ringing. Any other grey shows a scan.

    Args:
        ripple: The widest interquartile range of its inside, as a share of the label.
    """
    from scipy.ndimage import maximum_filter

    level = float(np.percentile(values[values > values.max() / 2], 75))  # the top is an overshoot
    level = next((white for white in WHITES if abs(level / white - 1) < 0.2), level)
    if level <= MAX_LABELS:
        raise InputError(
            f"{name} is so faint that compression has blurred its labels. Save the mask as PNG."
        )
    mask, grey = values > level / 2, (values > level / 5) & (values < level * 3 / 4)
    outside, inside = (~maximum_filter(x, 2 * EDGE + 1) for x in (mask, ~mask))
    stray = grey & (outside | ~maximum_filter(~grey, EDGE + 1))  # off the edge, or wider than it
    if (
        stray.sum() > 0.05 * mask.sum()
        or values[outside].sum() / level > 0.25 * mask.sum()
        or (inside.any() and np.ptp(np.percentile(values[inside], (25, 75))) > ripple * level)
    ):
        raise _not_a_mask(name)
    return mask, ["The edges are blurred, so the outline is what is over half as bright."]


def _not_a_mask(name: str) -> InputError:
    return InputError(
        f"{name} has many grey values, so it is a scan or a photograph and not an outline. "
        "Give a mask that is 0 outside the outline, and save labels as PNG or NIfTI, not JPEG."
    )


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
    return sanitise(np.stack(np.broadcast_arrays(*planes)))[0]


def is_lossy(file: File) -> bool:
    with file.open() as stream:
        return bool(_LOSSY.match(stream.read(16)))


def edge_colour(pictures: Samples) -> Colour:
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
    background = edge_colour(pictures)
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
