"""Whether a scan's spacing can be believed, and how much of a head the scan covers."""

from uncertainty_core.inputs.volumes.volume import Volume

Spacing = tuple[float, float, float]

HEAD_MM = 140  # from the chin or the skull's base to the top, in a usual scan
HEAD_BOX_MM = 215  # from front to back
HEAD_BOX_RANGE_MM = (50, 350)  # from a slab through the vertex to a nose with a margin
THIN_MM = 80  # a stack that is thinner by its header is checked against its pixels
WIDEST_GAP_MM = 15  # beyond that, as in a localiser, slices tell nothing of a volume
MOST_EXCESS = 2.4  # of the step that the pixels suggest, over the header's
LEAST_BRAIN_MM, LEAST_SLICES = 100, 12
CUT_OFF = 0.9  # of the largest cross-section; a scan that ends so wide stops short of the top


def pixel_mm(volume: Volume) -> float:
    """The side of a pixel of ``volume.slices``, by the header."""
    return volume.spacing[1] * volume.shape[1] / volume.size[0]


def spacing_fault(volume: Volume, is_head: bool = True) -> str:
    """Why the header's spacing is of no use, as a clause; or nothing."""
    if volume.geometry is None:
        return "The scan gives no spacing"
    step, (shortest, longest) = volume.spacing[0], HEAD_BOX_RANGE_MM
    if is_head and not shortest <= (length := _box_length(volume) * pixel_mm(volume)) <= longest:
        return f"By its header the head would be {length:,.4g} mm long"
    if len(volume) == 1:
        return ""
    if step > WIDEST_GAP_MM:
        return f"The slices are {step:.0f} mm apart"
    if len(volume) * step < THIN_MM and volume.apparent_step > MOST_EXCESS * max(step, 1):
        return (
            f"By its header the scan is {len(volume) * step:.3g} mm tall, "
            "but its slices differ too much for that"
        )
    return ""


def head_spacing(volume: Volume) -> tuple[float, float]:
    """Millimetres between slices and between pixels. Failing the header's, a usual head's."""
    if spacing_fault(volume):
        return HEAD_MM / len(volume), HEAD_BOX_MM / _box_length(volume)
    return volume.spacing[0], pixel_mm(volume)


def covers_brain(volume: Volume) -> bool:
    """False for a slab, and for a series that stops short at either end."""
    shown = sum(not place.blank for place in volume.places)
    if spacing_fault(volume):
        is_tall = shown >= LEAST_SLICES
    else:
        is_tall = shown * volume.spacing[0] >= LEAST_BRAIN_MM
    return is_tall and volume.places[-1].area < CUT_OFF


def _box_length(volume: Volume) -> int:
    top, _, bottom, _ = volume.places[0].head.box
    return bottom - top
