"""Write a Segmentation or a Parametric Map on a series. This runs in a worker.

OHIF and dcmqi put a map's frame k into slice k of a volume that rises along the normal (the row
direction times the column direction), whatever position the frame states. So every plane has a
frame, in that order.
"""

import io
import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import cycle
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.datadict import dictionary_description, dictionary_VR
from pydicom.dataset import Dataset
from pydicom.valuerep import DA, TM, format_number_as_ds

from uncertainty_core.inputs.volumes.volume import SourceImage, SourceSeries

_SERIES_NUMBER = 9000  # after the scanner's own
_LONG_STRING = 64
_COLOURS = ((230, 159, 0), (213, 94, 0), (86, 180, 233))
_ABNORMALITY = hd.sr.CodedConcept("49755003", "SCT", "Morphologically abnormal structure")
_LESION = hd.sr.CodedConcept("52988006", "SCT", "Lesion")
_LEARNED = hd.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
_NO_UNITS = hd.sr.CodedConcept("1", "UCUM", "no units")
_TISSUE = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
_OWN_CODES = "99DOUBTMAP"


class Writer:
    """Arrays are ``(planes, rows, columns)``, in the order of ``origin.images``.

    Attributes:
        notes: Which identifiers could not be copied, a sentence each, without their values.
    """

    def __init__(self, origin: SourceSeries, model_name: str, digest: str, notice: str) -> None:
        identifiers, notes = dict[str, str](), list[str]()
        for keyword, value in origin.identifiers.items():
            identifiers[keyword] = usable = _usable(keyword, value)
            title = dictionary_description(keyword)
            if not usable and keyword.endswith("UID"):
                identifiers[keyword] = uid.generate_uid()
                notes.append(f"The scan has no usable {title}, so one was made up.")
            elif value and not usable:
                notes.append(f"The scan's {title} is not valid DICOM, so it was left empty.")
        images = tuple(
            replace(
                image,
                sop_class=_usable("SOPClassUID", image.sop_class) or uid.MRImageStorage,
                sop_instance=_usable("SOPInstanceUID", image.sop_instance) or uid.generate_uid(),
            )
            for image in origin.images
        )
        if images != origin.images:
            notes.append("Some images have no usable UIDs, so only their positions refer to them.")
        if (gaps := _gaps(origin)).max() > 1.2 * gaps.min():
            notes.append("The slices are unevenly spaced, and 3D Slicer spaces a map's evenly.")
        self.origin, self.notes = replace(origin, identifiers=identifiers, images=images), notes
        self.model_name, self.model_digest, self.notice = _long_string(model_name), digest, notice

    def segmentation(self, outlines: Mapping[str, NDArray[np.bool_]]) -> bytes:
        algorithm = hd.AlgorithmIdentificationSequence(self.model_name, _LEARNED, self.model_digest)
        segments = [
            hd.seg.SegmentDescription(
                *(number, name, _ABNORMALITY, _LESION, "AUTOMATIC", algorithm),
                display_color=hd.color.CIELabColor.from_rgb(*colour),
            )
            for number, (name, colour) in enumerate(zip(outlines, cycle(_COLOURS)), 1)
        ]
        dataset = hd.seg.Segmentation(
            segmentation_type="BINARY",
            segment_descriptions=segments,
            omit_empty_frames=False,
            **self._arguments("outlines", 0, np.stack(list(outlines.values()), axis=-1)),
        )
        gaps = _gaps(self.origin)  # a segment's frames go by position, so missing planes count
        return self._saved(dataset, gaps.sum() / round(gaps.sum() / np.median(gaps)))

    def parametric_map(self, name: str, number: int, values: NDArray[np.float32]) -> bytes:
        """Of floats from 0 to 1, with an anatomy and a quantity: dcmqi crashes on any other."""
        quantity = hd.sr.CodedConcept(name[:16], _OWN_CODES, name.capitalize())
        scale = hd.pm.RealWorldValueMapping(
            *(name[:16], f"{name}, from 0 to 1", _NO_UNITS, (0.0, 1.0)),
            slope=1,
            intercept=0,
            quantity_definition=quantity,
        )
        dataset = hd.pm.ParametricMap(
            contains_recognizable_visual_features=False,
            real_world_value_mappings=[scale],
            voi_lut_transformations=[
                hd.VOILUTTransformation(0.5, 1.0, voi_lut_function="LINEAR_EXACT")
            ],
            **self._arguments(name, number, values),
        )
        anatomy = Dataset()
        anatomy.AnatomicRegionSequence, anatomy.FrameLaterality = [_TISSUE], "U"
        dataset.SharedFunctionalGroupsSequence[0].FrameAnatomySequence = [anatomy]
        return self._saved(dataset, _gaps(self.origin).mean())

    def _arguments(self, name: str, number: int, pixels: NDArray[Any]) -> dict[str, Any]:
        return {
            "source_images": [self._stand_in(i, *pixels.shape[1:3]) for i in range(len(pixels))],
            "pixel_array": pixels,
            "series_instance_uid": uid.generate_uid(),
            "series_number": _SERIES_NUMBER + number,
            "series_description": _long_string(f"{name.capitalize()}. {self.notice}"),
            "sop_instance_uid": uid.generate_uid(),
            "instance_number": 1,
            "manufacturer": "Doubtmap",
            "manufacturer_model_name": self.model_name,
            "software_versions": self.model_digest,
            "device_serial_number": "0",
            "content_label": re.sub("[^A-Z0-9]", "_", name.upper())[:16],
            "content_description": self.notice,
            "specific_character_set": "ISO_IR 192",  # UTF-8, whatever the source's was
        }

    def _stand_in(self, index: int, rows: int, columns: int) -> Any:
        """A plane as a single-frame image, whose UID is its index until it is ``_saved``.

        highdicom takes no part of a multi-frame file, such as one echo, nor several such files.
        It also writes frames against the normal, so until then the position is negated.
        """
        origin, image = self.origin, Dataset()
        image.update(dict(origin.identifiers))
        image.LossyImageCompression = image.LossyImageCompression or "00"
        image.SOPClassUID, image.SOPInstanceUID = uid.MRImageStorage, str(index)
        image.Modality, image.Rows, image.Columns = "MR", rows, columns
        for keyword, values in (
            ("ImagePositionPatient", np.negative(origin.images[index].position)),
            ("ImageOrientationPatient", origin.orientation),
            ("PixelSpacing", origin.pixel_spacing),
            ("SliceThickness", [origin.thickness]),
        ):
            setattr(image, keyword, _decimals(values))
        return image

    def _saved(self, dataset: Any, step: float) -> bytes:
        """Without a ``step`` between slices, dcmqi would take their thickness for it."""
        images = self.origin.images
        measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SpacingBetweenSlices = _decimals([step])
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            derivation = frame.DerivationImageSequence[0]
            reference = deepcopy(derivation.SourceImageSequence[0])  # the segments share theirs
            derivation.SourceImageSequence = [reference]
            image = images[int(reference.ReferencedSOPInstanceUID)]
            reference.update(_reference(image))
            position = Dataset()
            position.ImagePositionPatient = _decimals(image.position)
            frame.PlanePositionSequence = [position]
            if image.frame:
                reference.ReferencedFrameNumber = image.frame
        instances = [_reference(each) for each in {x.sop_instance: x for x in images}.values()]
        dataset.SourceImageSequence = instances
        dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence = instances
        buffer = io.BytesIO()
        dataset.save_as(buffer, enforce_file_format=True)
        return buffer.getvalue()


def _reference(image: SourceImage) -> Any:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = image.sop_class, image.sop_instance
    return item


def _gaps(origin: SourceSeries) -> NDArray[np.float64]:
    """From each plane to the next, along the normal. A lone plane has its thickness."""
    normal = np.cross(origin.orientation[:3], origin.orientation[3:])
    heights = np.array([image.position for image in origin.images]) @ normal
    return np.diff(heights) if len(heights) > 1 else np.array([origin.thickness])


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _usable(keyword: str, value: str) -> str:
    """``value``, or nothing if it would not do.

    Names and UIDs that only bend the rules stay: the archive knows the scan by them.
    """
    vr = dictionary_VR(keyword)
    if vr in ("DA", "TM"):
        value = value.replace(":", "") if vr == "TM" else re.sub("[-.]", "", value)  # ACR-NEMA's
        try:
            (DA if vr == "DA" else TM)(value)
        except ValueError:
            return ""
        return value if re.fullmatch(r"[0-9]+(\.[0-9]{1,6})?", value) else ""
    if vr == "UI":
        return value if re.fullmatch(r"[\w.-]*\d[\w.-]*", value, re.ASCII) else ""
    if vr == "CS":
        allowed = ("M", "F", "O") if keyword == "PatientSex" else ("00", "01")
        return value.upper() if value.upper() in allowed else ""
    return value


def _long_string(text: str) -> str:
    """Validators count bytes."""
    line = " ".join(text.replace("\\", "/").split())
    return line.encode(errors="replace")[:_LONG_STRING].decode(errors="ignore")
