"""Your own model's prediction for a scan, to be reviewed as a lesion model's reading is."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Crop
from uncertainty_core.inputs.outlines.grids import is_same_grid, sides
from uncertainty_core.inputs.outlines.read import resize_outline
from uncertainty_core.inputs.volumes.folds import FORMATS, Fold, class_names, open_fold
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.progress import Progress, silent
from uncertainty_core.review.appearance import Appearance
from uncertainty_core.review.fold_opinions import FoldOpinions, fold_opinions
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.units import header_unit
from uncertainty_core.tasks.segmentation.model import LesionMaps
from uncertainty_core.tasks.segmentation.outlines import LIKELY, Outline

NAME = "your prediction"
LEAST_APART = 30  # sure voxels; fewer, beside a far larger part, are a speck
ONE_FILE = "There is one file, so no disagreement between folds can be measured: vacuity is 0."
ONE_MASK = "A mask holds no probabilities, so it shows no doubt, whether it is right or not."
REGIONS = "The channels do not sum to 1, so each is read as a region of its own."
AS_STORED = (
    "An .npz has no geometry, so it was laid on the scan as SimpleITK reads that. Check that the "
    "outline lies where it should."
)


@dataclass(frozen=True, eq=False)
class PredictionGrid:
    """The voxels of the prediction of this ``name``, in nibabel's order.

    Attributes:
        geometry: That of its NIfTI files. ``has_arrays`` says whether any fold has none.
    """

    name: str
    shape: tuple[int, ...]
    geometry: VoxelGrid | None
    has_arrays: bool

    def turn_for(self, volume: Volume) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """What turns a fold's arrays into the scan's slices. Nothing is resampled."""
        own, scan, problem = self.geometry, volume.geometry, "lies elsewhere in the patient"
        wanted = scan.shape if scan else volume.shape[::-1]
        if own and scan and own.space and scan.space and not self.has_arrays:
            for form, other in product(own.forms, scan.forms):
                if is_same_grid(form, other):
                    is_stored_alike = np.allclose(form.affine, other.affine, atol=0.01)
                    return partial(_turned, scan if is_stored_alike else form)
        elif self.shape == wanted:
            return partial(_turned, scan)
        if self.shape != wanted:
            problem = f"has {sides(self.shape)} voxels, and the scan {sides(wanted)}"
        is_reversed = self.has_arrays and self.shape[::-1] == wanted
        raise InputError(
            f"{self.name} does not fit the scan's grid: it {problem}. "
            + (
                "Save an .npz in the order z, y, x."
                if is_reversed
                else "Give the scan that it was made from."
            )
        )


def _turned(grid: VoxelGrid | None, values: NDArray[Any]) -> NDArray[Any]:
    return grid.to_axial(values.T) if grid else values


@dataclass(frozen=True, eq=False)
class Prediction:
    """A segmentation model's saved output. ``classes`` is public; the rest may change."""

    classes: tuple[str, ...]
    folds: int
    opinions: FoldOpinions = field(repr=False)
    grid: PredictionGrid = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    paths: tuple[Path, ...] = field(default=(), repr=False)


def combine_folds(
    files: Sequence[File],
    classes: Sequence[str] | None = None,
    progress: Progress = silent,
    scan: Volume | None = None,
) -> Prediction:
    """One file for each fold. Without ``classes``, a dataset.json among them names those.

    With their ``scan``, files that do not fit it are refused before they are read.
    """
    described = [file for file in files if file.name.lower().endswith(".json")]
    folds = [open_fold(file) for file in files if file not in described]
    if not folds:
        raise InputError(f"No prediction was given. Give {FORMATS}.")
    names = list(classes or (class_names(described[0]) if described else ()))
    if isinstance(classes, str) or len(set(names)) < len(names) or not all(names):
        raise InputError('Name each class once, as in classes=["background", "liver"].')
    channels, geometry = _shared_grid(folds, len(names))
    grid = PredictionGrid(
        folds[0].name, folds[0].shape[::-1], geometry, not all(x.geometry for x in folds)
    )
    if scan:
        grid.turn_for(scan)
    opinions = fold_opinions(folds, channels, progress)
    count, notes = len(opinions.grades) + 1, list[str]()
    if count > channels:
        names = ["background", *names] if len(names) == channels else names
        notes += [REGIONS] if channels > 1 else []
    if names and len(names) != count:
        raise InputError(
            f"{folds[0].name} has {count} classes, counting the background, but the names are "
            f"{some(names)}. Name each one, the background first."
        )
    unnamed = ["foreground"] if count == 2 else [f"class {index}" for index in range(1, count)]
    if len(folds) == 1:
        notes += [ONE_FILE] if folds[0].labels is None else [ONE_FILE, ONE_MASK]
    return Prediction(
        tuple(map(str, names or ["background", *unnamed])),
        len(folds),
        opinions,
        grid,
        tuple(notes),
        tuple(file.content for file in files if isinstance(file.content, Path)),
    )


def with_description(files: Sequence[File]) -> list[File]:
    """``files``, and the dataset.json that nnU-Net leaves beside its predictions if it is there."""
    paths = [x.content.with_name("dataset.json") for x in files if isinstance(x.content, Path)]
    return [*files, *(File.of(path) for path in paths[:1] if path.is_file())]


def _shared_grid(folds: Sequence[Fold], named: int) -> tuple[int, VoxelGrid | None]:
    """How many channels the folds have, and where they lie if any says."""
    counts = [fold.channels for fold in folds if fold.labels is None]
    channels = counts[0] if counts else max(named, *(fold.channels for fold in folds))
    geometry = next((fold.geometry for fold in folds if fold.geometry), None)
    for fold in folds:
        is_mask = fold.labels is not None
        if fold.shape != folds[0].shape:
            problem = f"has {sides(fold.shape[::-1])} voxels, and not {sides(folds[0].shape[::-1])}"
        elif fold.channels > max(2, channels) if is_mask else fold.channels != channels:
            problem = f"has {fold.channels} classes, and not {channels}"
        elif (
            geometry
            and fold.geometry
            and not np.allclose(fold.geometry.affine, geometry.affine, atol=0.01)
        ):
            problem = "lies on another grid than the other folds"
        else:
            continue
        raise InputError(f"{fold.name} {problem}. Give the folds of one model, for one scan.")
    return channels, geometry


class PredictionReading(LesionReading):
    unknown = "The folds disagree"
    not_seen = "That is no proof that there is none."

    def headline(self) -> str:
        seen = [
            f"{'' if any(x.is_sure for x in each.lesions) else 'perhaps '}“{each.label}” "
            f"({self.unit.of(each.areas[LIKELY].sum())})"
            for each in self.outlines
            if each.lesions
        ]
        return f"The prediction outlines {some(seen, 4) or 'nothing'}."

    def finding_title(self) -> str:
        return counted(len(self.lesions), "separate part") if self.lesions else "None seen"

    def status(self) -> str:
        return (
            f"{some(self.labels, 2)}, {self.unit.spelt(self.size())}" if self.lesions else "empty"
        )

    def familiarity(self) -> str:
        return "A prediction cannot say whether the scan is familiar to its model."


def read_predicted(prediction: Prediction, volume: Volume) -> PredictionReading:
    turn, opinions = prediction.grid.turn_for(volume), prediction.opinions
    belief, vacuity, rivalry = map(turn, (opinions.belief, opinions.vacuity, opinions.dissonance))
    maps = LesionMaps(belief, vacuity, Crop(volume.size, (0, 0, *volume.size)), rivalry)
    outlines = tuple(
        Outline.of(label, resize_outline(turn(grades), volume.size), LEAST_APART)
        for label, grades in zip(prediction.classes[1:], opinions.grades, strict=True)
    )
    table = pd.DataFrame({"vacuity": vacuity.mean((1, 2)), "dissonance": rivalry.mean((1, 2))})
    table = table.assign(lesion=maps.by_slice, p_value=np.nan, in_range=True, accepted=True)
    digest = hashlib.sha256(repr((prediction.classes, prediction.folds)).encode())
    for outline in outlines:
        digest.update(repr(outline.box).encode() + outline.grades.tobytes())
    is_guessed = prediction.grid.has_arrays and volume.tags.get("Format") != "NIfTI"
    return PredictionReading(
        model_name=f"{NAME}, {counted(prediction.folds, 'fold')}",
        model_digest=digest.hexdigest(),
        classes=prediction.classes,
        slices=table,
        probability=np.empty((len(volume), 0)),
        appearances=tuple[Appearance, ...](["scan"] * len(volume)),
        no_answer=None,
        maps=maps,
        outlines=outlines,
        unit=header_unit(volume),
        of_interest=np.ones(len(volume), bool),
        notes=(*prediction.notes, *([AS_STORED] if is_guessed else [])),
    )
