"""What a header says about the kind of image that a plane is: its echo, its b-value and so on."""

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
class Label:
    """One way in which the images of a series may differ.

    Attributes:
        title: With ``{value}``, or with ``{rank}`` for a time or a text, which are never shown.
        defining: Whether images that differ in it are of two volumes, wherever they lie. Other
            labels also vary within a volume, so they count only between images at one position.
        slack: The share by which a measured value may waver within a volume.
    """

    title: str
    read: Callable[[Plane], Value]
    defining: bool = False
    slack: float = 0

    def of(self, plane: Plane) -> Value:
        if self not in plane.labels:
            try:
                plane.labels[self] = self.read(plane)
            except Exception:  # pydicom parses an element only now, and this one is garbled
                plane.labels[self] = ()
        return plane.labels[self]


def _numbers(group: str, *keywords: str) -> Callable[[Plane], Value]:
    def read(plane: Plane) -> Value:
        found = (numbers(plane.header, plane.frame, group, keyword) for keyword in keywords)
        return tuple(next(filter(None, found), ()))

    return read


def _words(group: str, *keywords: str) -> Callable[[Plane], tuple[str, ...]]:
    return lambda plane: tuple(
        word for keyword in keywords for word in words(plane.header, plane.frame, group, keyword)
    )


def _component(plane: Plane) -> Value:
    if code := private(plane.header, "GEMS_PARM_01", 0x43, 0x2F, "SS"):
        names = tuple(name for number, name in enumerate(_COMPONENTS) if number == code[0])
        if names and names != ("magnitude",):
            return names
    for keyword in ("ComplexImageComponent", "FrameType", "ImageType"):
        said = words(plane.header, plane.frame, _FRAME_TYPE, keyword)
        for name, letter in _COMPONENTS.items():
            if letter in said or name.upper() in said:
                return (name,)
    return ("magnitude",) if code == [0] else ()


def _b_value(plane: Plane) -> Value:
    header = plane.header
    found = (
        numbers(header, plane.frame, _DIFFUSION, "DiffusionBValue")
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
    inner = frame_attribute(header, plane.frame, _DIFFUSION, "DiffusionGradientDirectionSequence")
    matrix = frame_attribute(header, plane.frame, _DIFFUSION, "DiffusionBMatrixSequence")
    found = (
        numbers(inner[0] if inner else header, plane.frame, _DIFFUSION, keyword)
        or [x for item in matrix or [] for each in item for x in numbers(item, 0, "", each.keyword)]
        or private(header, SIEMENS, 0x19, 0x0E, "FD")
        or _only_in_csa("DiffusionGradientDirection", plane)
        or [x for n in range(3) for x in private(header, "GEMS_ACQU_01", 0x19, 0xBB + n, "DS")]
        or [x for n in range(3) for x in private(header, _PHILIPS_MR, 0x2005, 0xB0 + n, "FL")]
    )
    return tuple(round(x, 3) for x in found)


def _dimension(index: int, plane: Plane) -> Value:
    return _numbers(_CONTENT, "DimensionIndexValues")(plane)[index : index + 1]


def _acquired(plane: Plane) -> Value:
    return (
        _words(_CONTENT, "FrameAcquisitionDateTime")(plane)
        or _words("", "AcquisitionDateTime")(plane)
        or _words("", "AcquisitionDate", "AcquisitionTime")(plane)
    )


TIME_POINT = Label(
    "time point {value}",
    _numbers(_CONTENT, "TemporalPositionIndex", "TemporalPositionIdentifier"),
    defining=True,
)
ECHO_TIME = Label(
    "echo time {value} ms", _numbers("MREchoSequence", "EffectiveEchoTime", "EchoTime"), True, 0.05
)
INVERSION_TIME = Label(
    "inversion time {value} ms",
    _numbers("MRModifierSequence", "InversionTimes", "InversionTime"),
    True,
    0.05,
)
ACQUIRED = Label("time {rank}", _acquired)
TRIGGER_TIME = Label(
    "trigger time {value} ms",
    _numbers("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", "TriggerTime"),
)
# The first that tells images apart is the one that names them.
LABELS = (
    Label("{value}", _component, defining=True),
    TIME_POINT,
    ECHO_TIME,
    Label("echo {value}", _numbers("", "EchoNumbers"), defining=True),
    INVERSION_TIME,
    Label("b-value {value}", _b_value, True, 0.05),
    Label("b-value {value}", partial(_only_in_csa, "B_value")),
    Label("gradient direction {rank}", _gradient),
    Label("flip angle {value}°", _numbers(_TIMING, "FlipAngle")),
    Label("repetition time {value} ms", _numbers(_TIMING, "RepetitionTime")),
    Label("image type {rank}", _words(_FRAME_TYPE, "FrameType", "ImageType")),
    Label("sequence {rank}", _words("", "SequenceName", "ScanningSequence")),
    Label("spin labelling {rank}", _words("MRArterialSpinLabelingSequence", "ASLContext")),
    Label("stack {rank}", _words(_CONTENT, "StackID")),
    Label("pixel size {value} mm", lambda plane: tuple(round(x, 3) for x in plane.spacing or ())),
    Label("kernel {rank}", _words("CTReconstructionSequence", "ConvolutionKernel")),
    Label("{value} kV", _numbers("CTXRayDetailsSequence", "KVP")),
    Label("series {rank}", _numbers("", "SeriesNumber")),
    Label("acquisition {rank}", _numbers(_CONTENT, "FrameAcquisitionNumber", "AcquisitionNumber")),
    TRIGGER_TIME,
    *(Label("part {rank}", partial(_dimension, index)) for index in range(5)),
    Label("contrast agent {rank}", _words("", "ContrastBolusAgent")),
    Label("coil {rank}", _words("MRReceiveCoilSequence", "ReceiveCoilName")),
    ACQUIRED,
    Label("time {rank}", _words("", "ContentDate", "ContentTime")),
)
