"""Ask a model about a whole scan."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.api.exporting import Sources, refuse_overwriting_input, source_of
from uncertainty_core.bundles.model import Model, locked, require_opinions
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.devices import reset_grad_mode
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.storage.archive import to_npz
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.files import replace_file
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.read import FileSource, is_file
from uncertainty_core.inputs.volumes.read import read_volume
from uncertainty_core.inputs.volumes.spacing import Spacing
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps import Maps
from uncertainty_core.review import map_volumes
from uncertainty_core.review.case import Case, read_case
from uncertainty_core.review.lesion_reading import SIZES, LesionReading
from uncertainty_core.review.prediction import (
    Prediction,
    combine_folds,
    read_predicted,
    with_description,
)
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.store import saved_reviews
from uncertainty_core.review.tables import slices_table
from uncertainty_core.review.units import typed_unit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class VolumeExplanation:
    """What a model makes of a scan.

    Attributes:
        maps: Each is ``(slices, H, W)``, on the grid of ``volume.slices``, and 0 where the model
            does not look.
        outline: Where any class but the first is seen. It is empty for a case with no answer, and
            ``None`` for a classifier.
        table: A row per slice: the columns of ``score``, a lesion model's ``lesion``, and
            ``in_range`` and ``accepted``, which say whether to trust the slice.
    """

    maps: Maps
    outline: NDArray[np.bool_] | None
    table: pd.DataFrame
    _model: Model | None = field(repr=False)
    _case: Case = field(repr=False)
    _sources: Sources = field(repr=False)

    @property
    def verdict(self) -> str:
        """The sentence that the app shows."""
        return self._case.reading.headline()

    @property
    def finding(self) -> str | None:
        """One of "lesion", "possible lesion", "none seen" and "no answer"."""
        return self._case.reading.finding

    @property
    def lesions(self) -> pd.DataFrame:
        """A row for each, the largest first: label, size, sure_size, possible_size and unit."""
        reading, rows = self._case.outlined, []
        for each in reading.lesions if reading else ():
            assert reading
            sizes = [getattr(each, which) * reading.unit.per_voxel for which in SIZES.values()]
            rows.append([each.label, *sizes, reading.unit.name])
        table = pd.DataFrame(rows, columns=["label", *SIZES, "unit"])
        return table.astype(dict.fromkeys(SIZES, float))

    def figure(self, *, include_input: bool = False) -> "Figure":
        """The report's page as a Matplotlib figure. Its pictures are cut to the anatomy.

        Args:
            include_input: Show them although the header declares burned-in text.
        """
        from uncertainty_core.review.report import report_pages  # slow to import

        case = replace(self._case, include_input=include_input)
        return report_pages(self._model, case, saved_reviews(case.volume.digest), locked)[0]

    def export(self, path: str | os.PathLike[str], *, include_input: bool = False) -> None:
        """Write the format that ``path`` names. A file there is replaced, unless it is the scan.

        The report is ``.pdf``, ``.png`` or ``.svg``; the table ``.csv``; the arrays ``.npz``; the
        outline ``.nii.gz``, as class numbers; and a ``.zip`` has every outline and map as NIfTI.

        Args:
            include_input: As for ``figure``. A classifier's maps are then whole too.
        """
        target = Path(path).expanduser()
        refuse_overwriting_input(target, self._sources)
        replace_file(target, self._content(target.name.lower(), include_input))

    def __repr__(self) -> str:
        return f"<{self._case.title}: {self._case.reading.headline()} {NOTICE}>"

    def _content(self, name: str, include_input: bool) -> bytes:
        from uncertainty_core.figures.drawing.page_layout import encode
        from uncertainty_core.review.report import case_report

        case, kind = replace(self._case, include_input=include_input), name.rpartition(".")[2]
        arrays: dict[str, Any] = {each: self.maps[each] for each in self.maps}
        if kind == "pdf":
            return case_report(self._model, case, saved_reviews(case.volume.digest), locked)
        if kind in ("png", "svg"):
            return encode(self.figure(include_input=include_input), kind, 200)
        if kind == "csv":
            return to_csv(slices_table(case))
        if kind == "npz":
            arrays = dict(case.redacted(arrays))
            return to_npz(arrays if self.outline is None else arrays | {"outline": self.outline})
        if kind == "zip":
            return map_volumes.maps_as_nifti(case, map_volumes.for_export(case, arrays))
        if not name.endswith(".nii.gz"):
            raise InputError(
                f'A scan cannot be exported as ".{kind}". '
                "Choose .pdf, .png, .svg, .csv, .npz, .nii.gz or .zip."
            )
        if case.outlined and not case.outlined.has_no_answer:
            return map_volumes.as_nifti(case.volume, case.outlined.label_map())
        why = "This case has no answer" if case.reading.has_no_answer else "This is no lesion model"
        raise InputError(f"{why}, so there is no outline. Export the maps as .zip.")


def read_prediction(
    source: FileSource | Iterable[FileSource], *, classes: Sequence[str] | None = None
) -> Prediction:
    """Read what your own segmentation model saved for one scan, for ``explain_volume``.

    Args:
        source: One file, or one for each fold: nnU-Net's ``.npz``, or NIfTI with a volume for each
            class, with the foreground's probability, or with labels.
        classes: Their names, the background first. By default those of a ``dataset.json`` beside
            the first file.

    Raises:
        InputError: A file holds no probabilities, or does not match the others.
    """
    sources = [source] if is_file(source) or not isinstance(source, Iterable) else list(source)
    if not all(map(is_file, sources)):
        raise InputError("A prediction is read from files. Pass a path, bytes, or a list of those.")
    files = [File.of(each) for each in sources]
    return combine_folds(files if classes is not None else with_description(files), classes)


@reset_grad_mode()
def explain_volume(
    model: Model | Prediction,
    volume: Volume | FileSource | Iterable[FileSource],
    *,
    spacing: Spacing | None = None,
) -> VolumeExplanation:
    """Score and map every slice of a scan: by a lesion model's opinions, or else by FullGrad.

    Warns, with the cause, if the scan as a whole gets no answer.

    Args:
        model: Or your own model's prediction, from ``read_prediction``.
        volume: From ``read_volume``, or anything that it takes.
        spacing: Millimetres between axial slices, rows and columns, in place of the header's.
    """
    network = None if isinstance(model, Prediction) else model
    if network is not None:
        require_opinions(network)
    scan = volume if isinstance(volume, Volume) else read_volume(volume)
    reading: Reading
    if isinstance(model, Prediction):
        reading, files = read_predicted(model, scan), model.paths
    else:
        reading, files = read_case(model, scan, run=locked), ()
    if spacing is not None and isinstance(reading, LesionReading):
        reading = replace(reading, unit=typed_unit(scan, spacing))
    case = Case(scan, reading)
    maps = map_volumes.volume_maps(network, case, range(len(scan)), run=locked)
    outline = case.outlined.outline() if case.outlined else None
    for array in maps.values():
        array.setflags(write=False)
    if why := case.reading.no_answer:
        warn(f"{why.headline} {why.reason} {why.step}")
    sources = (source_of(volume, scan.slices[len(scan) // 2]), *files)
    table = case.reading.slices.copy()
    return VolumeExplanation(Maps(maps, {}, 0), outline, table, network, case, sources)
