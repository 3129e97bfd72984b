"""From stored pixels to values (rescale), and from values to brightness (window)."""

import numpy as np
from pydicom.pixels import pixel_array
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.dicom import header
from uncertainty_core.inputs.dicom.header import DicomHeader
from uncertainty_core.inputs.dicom.planes import mosaic_of
from uncertainty_core.inputs.file import File, damage_error, reading
from uncertainty_core.inputs.image import Image, Mask, Pixels, Samples, resize
from uncertainty_core.inputs.volumes.volume import Window, sanitise, square_size, windowed

BURNED_IN = "The header declares text burned into the pixels, which may name the patient."


def dicom_image(file: File) -> Image:
    """The file's image, or its middle frame: rescaled, then windowed, then inverted if need be."""
    dataset = header.read_whole(file)
    count = header.frame_count(dataset)
    middle = (count - 1) // 2
    values, padding = frame_values(dataset, middle, file.name)
    shown = (f"Frame {middle + 1} of {count} is shown.",) if count > 1 else ()
    try:
        mosaic = mosaic_of(dataset, file.name)
    except InputError:
        mosaic, shown = None, ("This Siemens mosaic cannot be unpacked, so it is shown whole.",)
    if mosaic:
        tile = (mosaic.count - 1) // 2
        values, padding = mosaic.tile(values, tile), mosaic.tile(padding, tile)
        shown = (f"Slice {tile + 1} of {mosaic.count} in a Siemens mosaic is shown.",)
    values, notes = sanitise(values)
    notes += (*shown, *header.frame_notes(dataset))
    notes += (BURNED_IN,) if has_burned_in_text(dataset) else ()
    if values.ndim == 3:
        pixels = windowed(values, (0, 255))
    else:
        real = values if padding.all() else values[~padding]
        span = float(real.min()), float(real.max())
        pixels = _brightness(values, span, dataset, middle)
        pixels = 1 - pixels if is_inverted(dataset) else pixels
        pixels[values < span[0] if is_inverted(dataset) else values > span[1]] = 0  # bright padding
    size = square_size(values.shape, pixel_shape(dataset, middle))
    return Image(resize(pixels, size), notes, medical=True, burned_in=has_burned_in_text(dataset))


def frame_values(dataset: DicomHeader, frame: int, name: str) -> tuple[Samples, Mask]:
    """A float32 frame, and where it is padding.

    It is ``(H, W)`` in the modality's units, or ``(H, W, 3)`` RGB from 0 to 255.
    """
    stored = _decode(dataset, frame, name)
    padding = np.zeros(stored.shape[:2], bool)
    with reading(name):
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            # Some 16-bit palettes hold 8-bit colours. One dark frame would not tell.
            indices = np.arange(2 ** min(dataset.BitsStored, 16)).astype(stored.dtype)
            deep = apply_color_lut(indices, dataset)[..., :3].max() > 255
            values = apply_color_lut(stored, dataset)[..., :3] * (255 / (65535 if deep else 255))
        elif stored.ndim == 3:
            values = stored * (255 / (2**dataset.BitsStored - 1))
        else:
            values, padding = _rescaled(stored, dataset, frame), _padding(stored, dataset)
    return values.astype(np.float32, copy=False), padding


def window_of(dataset: DicomHeader, frame: int) -> Window | None:
    """The header's first window, as DICOM's linear function has it (PS3.3 C.11.2.1.2)."""
    centre, width = (
        header.numbers(dataset, keyword, "FrameVOILUTSequence", frame)
        for keyword in ("WindowCenter", "WindowWidth")
    )
    if not (centre and width and width[0] > 0):
        return None
    low, high = centre[0] - width[0] / 2, centre[0] + width[0] / 2
    exact = _window_function(dataset, frame) != "LINEAR" or width[0] <= 1
    return low, high if exact else high - 1


def pixel_shape(dataset: DicomHeader, frame: int) -> tuple[float, float]:
    """A pixel's height and width, in any unit."""
    for keyword in ("PixelSpacing", "PixelAspectRatio"):
        sides = header.numbers(dataset, keyword, "PixelMeasuresSequence", frame)
        if len(sides) == 2 and min(sides) > 0:
            return sides[0], sides[1]
    return 1, 1


def is_inverted(dataset: DicomHeader) -> bool:
    """Both attributes ask for the same inversion, so a file with both is inverted once."""
    return not is_colour(dataset) and (
        "MONOCHROME1" in dataset.PhotometricInterpretation
        or dataset.get("PresentationLUTShape") == "INVERSE"
    )


def is_colour(dataset: DicomHeader) -> bool:
    palette = dataset.get("PhotometricInterpretation") == "PALETTE COLOR"
    return palette or (dataset.get("SamplesPerPixel") or 1) != 1


def has_burned_in_text(dataset: DicomHeader) -> bool:
    return str(dataset.get("BurnedInAnnotation", "")).strip().upper() == "YES"


def _window_function(dataset: DicomHeader, frame: int) -> str:
    return (
        header.frame_attribute(dataset, "VOILUTFunction", "FrameVOILUTSequence", frame) or "LINEAR"
    )


def _decode(dataset: DicomHeader, frame: int, name: str) -> Samples:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        return pixel_array(dataset, index=frame)
    except Exception as error:  # pydicom wraps each plugin's own complaint
        lacking = isinstance(error, NotImplementedError) or any(
            words in str(error) for words in ("not support", "missing dependencies")
        )
        if lacking:
            raise InputError(
                f'{name} is encoded as "{syntax.name}" at {dataset.get("BitsStored")} bits, which '
                "Doubtmap cannot decode. Export it uncompressed, or as JPEG 2000 or JPEG-LS."
            ) from error
        raise damage_error(
            name, "its pixel data is incomplete or does not match its header"
        ) from error


def _rescaled(stored: Samples, dataset: DicomHeader, frame: int) -> Samples:
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    slope, intercept = (
        header.numbers(dataset, keyword, "PixelValueTransformationSequence", frame)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    return stored * np.float64(slope[0] if slope and slope[0] else 1) + sum(intercept[:1])


def _padding(stored: Samples, dataset: DicomHeader) -> Mask:
    """The pixels outside what was scanned, which often lie far below air (PS3.3 C.7.5.1.1.2)."""
    for kind in ("", "Float", "DoubleFloat"):
        if value := header.numbers(dataset, f"{kind}PixelPaddingValue"):
            ends = np.array(value + header.numbers(dataset, f"{kind}PixelPaddingRangeLimit"))
            if stored.dtype.kind != "f" and stored.itemsize == 2:  # often of the wrong sign
                ends = ends.astype(np.int64).astype(stored.dtype)
            return (stored >= ends.min()) & (stored <= ends.max())
    return np.zeros(stored.shape, bool)


def _brightness(values: Samples, span: Window, dataset: DicomHeader, frame: int) -> Pixels:
    window = window_of(dataset, frame)
    if window and _window_function(dataset, frame) == "SIGMOID":
        low, high = window
        return (0.5 + np.tanh(2 * (values - (low + high) / 2) / (high - low)) / 2).astype("f4")
    if window:
        return windowed(values, window)
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return windowed(apply_voi(np.rint(values).astype(np.int64), dataset), (0, 2**bits - 1))
    is_picture = dataset.get("BitsStored") == 8 and span[0] >= 0 and span[1] <= 255
    return windowed(values, (0, 255) if is_picture else span)
