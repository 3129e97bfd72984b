"""From stored pixels to values (rescale), and from values to brightness (window)."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import pixels as pydicom_pixels
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.dicom.files import Dataset, frame_count, read_whole
from uncertainty_core.inputs.image import Image, Pixels, resize
from uncertainty_core.inputs.source import File, damaged, reading
from uncertainty_core.inputs.volume import Window, square_size, tidy, windowed

BURNED_IN = "The header declares text burned into the pixels, which may name the patient."

Values = NDArray[Any]


def dicom_image(file: File) -> Image:
    """The file's image, or its middle frame: rescaled, then windowed, then inverted if need be."""
    dataset = read_whole(file)
    count = frame_count(dataset)
    middle = (count - 1) // 2
    values, notes = tidy(next(frame_values(dataset, [middle], file.name)))
    notes += (f"Frame {middle + 1} of {count} is shown.",) if count > 1 else ()
    notes += (BURNED_IN,) if has_burned_in_text(dataset) else ()
    if values.ndim == 3:
        pixels = windowed(values, (0, 255))
    else:
        pixels = _brightness(values, dataset, middle)
        pixels = 1 - pixels if is_inverted(dataset) else pixels
    size = square_size(values.shape, pixel_shape(dataset, middle))
    return Image(resize(pixels, size), notes, medical=True)


def frame_values(dataset: Dataset, frames: list[int], name: str) -> Iterator[Values]:
    """float32 frames: ``(H, W)`` in the modality's units, or ``(H, W, 3)`` RGB from 0 to 255."""
    for frame in frames:
        stored = _decode(dataset, frame, name)
        with reading(name):
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                colours = apply_color_lut(stored, dataset)[..., :3]
                values = colours * (255 / (65535 if colours.max() > 255 else 255))
            elif stored.ndim == 3:
                values = stored * (255 / (2**dataset.BitsStored - 1))
            else:
                values = _rescaled(stored, dataset, frame)
        yield values.astype(np.float32, copy=False)


def numbers(dataset: Dataset, frame: int, group: str, keyword: str) -> list[float]:
    """An attribute's numbers for one frame; none if it is absent, empty or garbled."""
    with suppress(TypeError, ValueError):
        found = np.array(_holder(dataset, frame, group, keyword).get(keyword), float).ravel()
        if np.isfinite(found).all():
            return found.tolist()
    return []


def window_of(dataset: Dataset, frame: int) -> Window | None:
    """The header's first window, as DICOM's linear function has it (PS3.3 C.11.2.1.2)."""
    centre, width = (
        numbers(dataset, frame, "FrameVOILUTSequence", keyword)
        for keyword in ("WindowCenter", "WindowWidth")
    )
    if not (centre and width and width[0] > 0):
        return None
    low, high = centre[0] - width[0] / 2, centre[0] + width[0] / 2
    exact = _window_function(dataset, frame) != "LINEAR" or width[0] <= 1
    return low, high if exact else high - 1


def pixel_shape(dataset: Dataset, frame: int) -> tuple[float, float]:
    """A pixel's height and width, in any unit."""
    for keyword in ("PixelSpacing", "PixelAspectRatio"):
        sides = numbers(dataset, frame, "PixelMeasuresSequence", keyword)
        if len(sides) == 2 and min(sides) > 0:
            return sides[0], sides[1]
    return 1, 1


def is_inverted(dataset: Dataset) -> bool:
    """Both attributes ask for the same inversion, so a file with both is inverted once."""
    return "MONOCHROME1" in dataset.PhotometricInterpretation or (
        dataset.get("PresentationLUTShape") == "INVERSE"
    )


def has_burned_in_text(dataset: Dataset) -> bool:
    return str(dataset.get("BurnedInAnnotation", "")).strip().upper() == "YES"


def _holder(dataset: Dataset, frame: int, group: str, keyword: str) -> Dataset:
    """Enhanced files keep an attribute in a functional group: the frame's own, or a shared one."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        for item in groups.get(group) or []:
            if keyword in item:
                return item
    return dataset


def _window_function(dataset: Dataset, frame: int) -> str:
    holder = _holder(dataset, frame, "FrameVOILUTSequence", "VOILUTFunction")
    return holder.get("VOILUTFunction") or "LINEAR"


def _decode(dataset: Dataset, frame: int, name: str) -> Values:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        return pydicom_pixels.pixel_array(dataset, index=frame)
    except Exception as error:  # pydicom wraps each plugin's own complaint
        lacking = isinstance(error, NotImplementedError) or any(
            words in str(error) for words in ("not support", "missing dependencies")
        )
        if lacking:
            raise InputError(
                f'{name} is encoded as "{syntax.name}" at {dataset.get("BitsStored")} bits, which '
                "Doubtmap cannot decode. Export it uncompressed, or as JPEG 2000 or JPEG-LS."
            ) from error
        raise damaged(name, "its pixel data is incomplete or does not match its header") from error


def _rescaled(stored: Values, dataset: Dataset, frame: int) -> Values:
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    slope, intercept = (
        numbers(dataset, frame, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    return stored * np.float64(slope[0] if slope and slope[0] else 1) + sum(intercept[:1])


def _brightness(values: Values, dataset: Dataset, frame: int) -> Pixels:
    window = window_of(dataset, frame)
    if window and _window_function(dataset, frame) == "SIGMOID":
        low, high = window
        return (0.5 + np.tanh(2 * (values - (low + high) / 2) / (high - low)) / 2).astype("f4")
    if window:
        return windowed(values, window)
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return windowed(apply_voi(np.rint(values).astype(np.int64), dataset), (0, 2**bits - 1))
    if isinstance(padding := dataset.get("PixelPaddingValue"), int):  # often far below air
        real = values != np.float32(_rescaled(np.array(padding), dataset, frame))
    else:
        real = np.ones(values.shape, bool)
    low, high = (float(values[real].min()), float(values[real].max())) if real.any() else (0, 0)
    is_picture = dataset.get("BitsStored") == 8 and low >= 0 and high <= 255
    return windowed(values, (0, 255) if is_picture else (low, high))
