"""Open one DICOM file, and look up its attributes wherever its header keeps them."""

import io
import zlib
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pydicom
from pydicom import encaps, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.pixels.utils import get_expected_length

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File, damage_error

DicomHeader = Any

_HEADER_BYTES = 32 * 2**20
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_CODESTREAMS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51")  # JPEG and JPEG-LS; JPEG 2000
_NOT_IMAGES = {  # by a word in the name of the SOP class
    " SR ": "a structured report",
    "Key Object": "a list of key images",
    "Presentation State": "a presentation state",
    "Waveform": "a waveform",
    "Encapsulated": "a document",
    "Plan": "a radiotherapy plan",
    "Structure Set": "a radiotherapy structure set",
    "Palette": "a colour palette",
    "Spectroscopy": "a spectrum",
}
# Where files that were converted to the enhanced form keep what has no functional group.
_CONVERTED = (
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
_BINARY = {"US": "<u2", "SS": "<i2", "SL": "<i4", "FL": "<f4", "FD": "<f8"}
_LONGEST = 200  # a name in three scripts


def read_header(file: File) -> DicomHeader:
    """An image's header, checked against the limits."""
    with file.open() as stream:
        header = _parse(stream, _HEADER_BYTES, pixels=False)
        _check_is_image(header, file.name)
        limits.check_picture(file.name, header.Rows, header.Columns)
        if frame_count(header) > 1:
            shape = frame_count(header), header.Rows, header.Columns
            limits.check_volume(file.name, *shape, header.get("SamplesPerPixel") or 1)
    return header


def read_whole(file: File) -> DicomHeader:
    """An image's header with its pixel data, still encoded."""
    header = read_header(file)
    with file.open() as stream:
        samples = frame_count(header) * header.Rows * header.Columns * header.SamplesPerPixel
        size = samples * (header.BitsAllocated + 7) // 8
        limits.check_bytes(file.name, size)
        dataset = _parse(stream, 2 * size + _HEADER_BYTES, pixels=True)
    if not any(dataset.get(keyword) for keyword in _PIXELS):
        raise damage_error(file.name, "its pixel data is missing")
    return dataset


def modality_of(file: File) -> str:
    """Of any DICOM file, whether or not it holds an image. Empty for other or damaged files."""
    with suppress(InputError):
        if file.kind == "dicom":
            with file.open() as stream:
                return str(_parse(stream, _HEADER_BYTES, pixels=False).get("Modality", ""))
    return ""


def frame_count(header: DicomHeader) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frame_notes(dataset: DicomHeader) -> tuple[str, ...]:
    """A note if a whole file holds, or describes, more frames than it declares."""
    count, content = frame_count(dataset), next(filter(None, map(dataset.get, _PIXELS)))
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_encapsulated:
        stream = io.BytesIO(content)
        held = len(encaps.parse_basic_offsets(stream))
        # Without offsets: a frame may be in several fragments, of which the first starts a JPEG.
        held = held or sum(
            syntax == uid.RLELossless or fragment.startswith(_CODESTREAMS)
            for fragment in encaps.generate_fragments(stream)
        )
    else:
        held = len(content) * count // get_expected_length(dataset)
    if held > count:
        return (f"A file holds {held:,} frames and declares {count:,}. The rest are left out.",)
    described = len(dataset.get("PerFrameFunctionalGroupsSequence") or [])
    if described > count:
        return (f"A file describes {described:,} frames and holds {count:,}: some are missing.",)
    return ()


def frame_attribute(dataset: DicomHeader, keyword: str, group: str, frame: int) -> Any:
    """Enhanced files keep an attribute in a functional group: the frame's own, or a shared one."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (own[frame], *shared) if frame < len(own) else shared:
        for name in (group, *_CONVERTED):
            for item in groups.get(name) or []:
                if keyword in item:
                    return item.get(keyword)
    return dataset.get(keyword)


def numbers(dataset: DicomHeader, keyword: str, group: str = "", frame: int = 0) -> list[float]:
    """An attribute's numbers for one frame; none if it is absent, empty or garbled."""
    with suppress(TypeError, ValueError):
        return as_numbers(frame_attribute(dataset, keyword, group, frame))
    return []


def words(dataset: DicomHeader, keyword: str, group: str = "", frame: int = 0) -> list[str]:
    """An attribute's values for one frame, in capitals."""
    found = frame_attribute(dataset, keyword, group, frame) or []
    values = found if isinstance(found, MultiValue | list) else [found]
    return [str(word).strip().upper() for word in values]


def text(header: DicomHeader, keyword: str) -> str:
    """An attribute's first value; empty if it is absent or garbled."""
    try:
        value = header.get(keyword) or ""
        value = value[0] if isinstance(value, MultiValue) else value
        value = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    except Exception:  # pydicom parses an element only now, and may raise any exception
        return ""
    return value.strip("\0 ")[:_LONGEST]


def private(dataset: DicomHeader, creator: str, group: int, element: int, vr: str) -> list[float]:
    """A maker's own numbers. ``vr`` is for a file that passed a system which did not know them."""
    with suppress(Exception):  # absent, or garbled in any of the ways that pydicom complains of
        found = dataset.private_block(group, creator)[element].value
        if isinstance(found, bytes):
            binary = _BINARY.get(vr)
            found = np.frombuffer(found, binary) if binary else found.strip(b"\0 ").split(b"\\")
        return as_numbers(found)
    return []


def as_numbers(value: Any) -> list[float]:
    found = np.array(value, float).ravel()  # None becomes NaN
    return found.tolist() if np.isfinite(found).all() else []


def _parse(stream: IO[bytes], most: int, pixels: bool) -> DicomHeader:
    """Parse at most ``most`` bytes of content: pydicom would inflate a file of any size."""
    if stream.read(4) == b"DICM":  # the preamble is missing, but not its last word
        stream = io.BytesIO(stream.read(most))
    stream.seek(0)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    syntax = meta.get("TransferSyntaxUID")
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(most), most)
        stream, syntax = io.BytesIO(content), uid.ExplicitVRLittleEndian
    else:
        stream.seek(0)
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=not pixels)
    implicit, little = dataset.original_encoding
    explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
    guessed = uid.ImplicitVRLittleEndian if implicit else explicit
    dataset.file_meta.TransferSyntaxUID = syntax or guessed
    return dataset


def _check_is_image(header: DicomHeader, name: str) -> None:
    sop_class = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    title = getattr(sop_class, "name", "")
    if "DirectoryRecordSequence" in header or sop_class == uid.MediaStorageDirectoryStorage:
        raise InputError(
            f"{name} is a DICOMDIR, an index of other files, and holds no image. "
            "Give the folder that it is in, or a zip of that."
        )
    kind = next((kind for word, kind in _NOT_IMAGES.items() if word in title), None)
    if kind is None and header.get("Rows") and header.get("Columns"):
        return
    if kind is None and ("Image" in title or not title):
        raise damage_error(name, "its DICOM header describes no image")
    raise InputError(
        f"{name} is {kind or f'a DICOM file of the class {title}'} and holds no image. "
        "Choose a file from an image series."
    )
