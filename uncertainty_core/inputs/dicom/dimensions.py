"""The dimensions of a series other than position: echo, time point, b-value and so on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from uncertainty_core.inputs.dicom.header import frame_attribute, numbers, private, words
from uncertainty_core.inputs.dicom.planes import SIEMENS, Plane, csa

Value = tuple[float, ...] | tuple[str, ...]
"""Empty if the header does not say."""

_COMPONENTS = {"magnitude": "M", "phase": "P", "real": "R", "imaginary": "I"}  # in GE's order
_PHILIPS, _PHILIPS_MR = "Philips Imaging DD 001", "Philips MR Imaging DD 001"
_TIMING, _CONTENT = "MRTimingAndRelatedParametersSequence", "FrameContentSequence"
_DIFFUSION, _FRAME_TYPE = "MRDiffusionSequence", "MRImageFrameTypeSequence"


@dataclass(frozen=True, eq=False)
class Dimension:
    """One way in which the images of a series may differ.

    Attributes:
        title: With ``{value}``, or with ``{rank}`` for a time or a text, which are never shown.
        defining: Whether images that differ in it are of two volumes, wherever they lie. The
            others also vary within a volume, so they count only between images at one position.
        tolerance: The share by which a measured value may vary within a volume.
    """

    title: str
    read: Callable[[Plane], Value]
    defining: bool = False
    tolerance: float = 0

    def of(self, plane: Plane) -> Value:
        if self not in plane.values:
            try:
                plane.values[self] = self.read(plane)
            except Exception:  # pydicom parses an element only now, and this one is garbled
                plane.values[self] = ()
        return plane.values[self]


def _numbers(group: str, *keywords: str) -> Callable[[Plane], Value]:
    def read(plane: Plane) -> Value:
        found = (numbers(plane.header, keyword, group, plane.frame) for keyword in keywords)
        return tuple(next(filter(None, found), ()))

    return read


def _words(group: str, *keywords: str) -> Callable[[Plane], tuple[str, ...]]:
    return lambda plane: tuple(
        word for keyword in keywords for word in words(plane.header, keyword, group, plane.frame)
    )


def _component(plane: Plane) -> Value:
    if code := private(plane.header, "GEMS_PARM_01", 0x43, 0x2F, "SS"):
        names = tuple(name for number, name in enumerate(_COMPONENTS) if number == code[0])
        if names and names != ("magnitude",):
            return names
    for keyword in ("ComplexImageComponent", "FrameType", "ImageType"):
        said = words(plane.header, keyword, _FRAME_TYPE, plane.frame)
        for name, letter in _COMPONENTS.items():
            if letter in said or name.upper() in said:
                return (name,)
    return ("magnitude",) if code == [0] else ()


def _b_value(plane: Plane) -> Value:
    header = plane.header
    found = (
        numbers(header, "DiffusionBValue", _DIFFUSION, plane.frame)
        or private(header, SIEMENS, 0x19, 0x0C, "IS")
        or private(header, _PHILIPS, 0x2001, 0x03, "FL")
        or [value % 10**9 for value in private(header, "GEMS_PARM_01", 0x43, 0x39, "IS")]
    )
    return tuple(found[:1])


def _only_in_csa(name: str, plane: Plane) -> tuple[float, ...]:
    """That header is slow to parse, and files that have Siemens' private tags say it there too."""
    if SIEMENS in plane.header.private_creators(0x19):
        return ()
    return tuple(csa(plane.header, name))


def _gradient(plane: Plane) -> Value:
    header, keyword = plane.header, "DiffusionGradientOrientation"
    inner = frame_attribute(header, "DiffusionGradientDirectionSequence", _DIFFUSION, plane.frame)
    matrix = frame_attribute(header, "DiffusionBMatrixSequence", _DIFFUSION, plane.frame)
    found = (
        numbers(inner[0] if inner else header, keyword, _DIFFUSION, plane.frame)
        or [x for item in matrix or [] for each in item for x in numbers(item, each.keyword)]
        or private(header, SIEMENS, 0x19, 0x0E, "FD")
        or _only_in_csa("DiffusionGradientDirection", plane)
        or [x for n in range(3) for x in private(header, "GEMS_ACQU_01", 0x19, 0xBB + n, "DS")]
        or [x for n in range(3) for x in private(header, _PHILIPS_MR, 0x2005, 0xB0 + n, "FL")]
    )
    return tuple(round(x, 3) for x in found)


def _dimension_index(index: int, plane: Plane) -> Value:
    return _numbers(_CONTENT, "DimensionIndexValues")(plane)[index : index + 1]


def _acquired(plane: Plane) -> Value:
    return (
        _words(_CONTENT, "FrameAcquisitionDateTime")(plane)
        or _words("", "AcquisitionDateTime")(plane)
        or _words("", "AcquisitionDate", "AcquisitionTime")(plane)
    )


TIME_POINT = Dimension(
    "time point {value}",
    _numbers(_CONTENT, "TemporalPositionIndex", "TemporalPositionIdentifier"),
    defining=True,
)
ECHO_TIME = Dimension(
    "echo time {value} ms", _numbers("MREchoSequence", "EffectiveEchoTime", "EchoTime"), True, 0.05
)
INVERSION_TIME = Dimension(
    "inversion time {value} ms",
    _numbers("MRModifierSequence", "InversionTimes", "InversionTime"),
    True,
    0.05,
)
ACQUIRED = Dimension("time {rank}", _acquired)
TRIGGER_TIME = Dimension(
    "trigger time {value} ms",
    _numbers("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", "TriggerTime"),
)
# What rises from one repeat to the next, even where it differs from slice to slice.
RISING = (ECHO_TIME, INVERSION_TIME, ACQUIRED, TRIGGER_TIME)
# The first that tells images apart is the one that names them.
DIMENSIONS = (
    Dimension("{value}", _component, defining=True),
    TIME_POINT,
    ECHO_TIME,
    Dimension("echo {value}", _numbers("", "EchoNumbers"), defining=True),
    INVERSION_TIME,
    Dimension("b-value {value}", _b_value, True, 0.05),
    Dimension("b-value {value}", partial(_only_in_csa, "B_value")),
    Dimension("gradient direction {rank}", _gradient),
    Dimension("flip angle {value}°", _numbers(_TIMING, "FlipAngle")),
    Dimension("repetition time {value} ms", _numbers(_TIMING, "RepetitionTime")),
    Dimension("image type {rank}", _words(_FRAME_TYPE, "FrameType", "ImageType")),
    Dimension("sequence {rank}", _words("", "SequenceName", "ScanningSequence")),
    Dimension("spin labelling {rank}", _words("MRArterialSpinLabelingSequence", "ASLContext")),
    Dimension("stack {rank}", _words(_CONTENT, "StackID")),
    Dimension(
        "pixel size {value} mm", lambda plane: tuple(round(x, 3) for x in plane.spacing or ())
    ),
    Dimension("kernel {rank}", _words("CTReconstructionSequence", "ConvolutionKernel")),
    Dimension("{value} kV", _numbers("CTXRayDetailsSequence", "KVP")),
    Dimension("series {rank}", _numbers("", "SeriesNumber")),
    Dimension(
        "acquisition {rank}", _numbers(_CONTENT, "FrameAcquisitionNumber", "AcquisitionNumber")
    ),
    TRIGGER_TIME,
    *(Dimension("part {rank}", partial(_dimension_index, index)) for index in range(5)),
    Dimension("contrast agent {rank}", _words("", "ContrastBolusAgent")),
    Dimension("coil {rank}", _words("MRReceiveCoilSequence", "ReceiveCoilName")),
    ACQUIRED,
    Dimension("time {rank}", _words("", "ContentDate", "ContentTime")),
)
