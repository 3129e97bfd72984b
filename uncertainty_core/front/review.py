"""MRI cases: reading them, their reviews, and their exports."""

from functools import partial

from uncertainty_core.backend.intake import MAX_OFFERED, source_of, suggested
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.backend.uploads import UploadBatch, volume_key
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.inputs.outlines.read import read_outline
from uncertainty_core.inputs.volumes.read import read_volume
from uncertainty_core.inputs.volumes.volume import Volume, Window
from uncertainty_core.maps.uam import Map
from uncertainty_core.review import case, map_volumes, report
from uncertainty_core.review.case import LESION_RULE, RULE, Case, by_need, code_of
from uncertainty_core.review.dicom_export import why_no_dicom
from uncertainty_core.review.labels import Labels
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.map_volumes import maps_as_dicom, maps_as_nifti, slice_maps
from uncertainty_core.review.no_answer import NoAnswer, other_modality
from uncertainty_core.review.outline_figures import (
    BAND_COLOUR,
    LESION_MAPS,
    SURE_COLOUR,
    contours,
    lesion_panel,
)
from uncertainty_core.review.own_outline import Agreement, OwnOutline, disputed
from uncertainty_core.review.places import Doubt
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.report import reviews_table, slices_table, strip_chart, worklist_table
from uncertainty_core.review.sections import Orientation, Section, extent, planes_of
from uncertainty_core.review.store import Decision, Review, Reviews

read_case = partial(case.read_case, run=BACKEND.run)
case_report = partial(report.case_report, run=BACKEND.run)
exported_maps = partial(map_volumes.exported_maps, run=BACKEND.run)
