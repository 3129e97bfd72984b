"""Manifests with a ``mask`` column: scans, and the outlines of their lesions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from uncertainty_core.errors import InputError, capture_warnings, counted, some, warn
from uncertainty_core.inputs.datasets import manifest
from uncertainty_core.inputs.datasets.dataset import Split
from uncertainty_core.inputs.datasets.manifest import chosen_slices, is_volume, volume_loader
from uncertainty_core.inputs.datasets.read import is_table
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask, Pixels, resize, shrink, to_bytes, to_grey
from uncertainty_core.inputs.outlines import read as outlines
from uncertainty_core.inputs.outlines.masks import Colour, edge_colour
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import canonical_spellings, whole_number
from uncertainty_core.inputs.tables.read import Table, TableRow, read_table, rows_named
from uncertainty_core.inputs.tables.workbook import cell_error
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.progress import Progress, silent

MASK = ("mask", "mask_path", "mask_file", "masks", "segmentation", "outline")
MAX_SIDE = 320  # a lesion model sees far less, and every scan is held in memory

_Slice = tuple[Pixels, Mask | None]


@dataclass(frozen=True, eq=False)
class OutlinedScan:
    """A volume of 8-bit grey slices, or a lone picture as a volume of one.

    Attributes:
        masks: By index, for the slices that have a lesion.
    """

    subject: str
    sequence: str
    split: Split | None
    volume: Volume
    masks: Mapping[int, Mask]

    def outline(self) -> Mask:
        whole = np.zeros((len(self.volume), *self.volume.size), bool)
        for index, mask in self.masks.items():
            whole[index] = mask
        return whole


def has_masks(path: Path) -> bool:
    """Whether this is a manifest whose ``mask`` column names files, and is no label."""
    if not (is_table(path) and path.is_file()):
        return False
    with capture_warnings():  # they are given when it is read
        table = read_table(path, {"path": manifest.COLUMNS["path"]})
    column = table.column(*MASK)
    cells = [] if column is None else [cell for cell in table.cells(column) if cell]
    known = [cell for cell in cells if not cell_error(cell)][: manifest.SAMPLE]
    return any(manifest.names_a_file(path.parent, x) for x in known) if known else bool(cells)


def read_outlined(path: Path, progress: Progress = silent) -> list[OutlinedScan]:
    """A row is a volume or a picture. Pictures with a ``subject`` and a ``slice`` form volumes."""
    table = read_table(path, {"path": manifest.COLUMNS["path"], "mask": MASK})
    columns = manifest.manifest_columns(table, path.parent) | {"label": None}
    columns |= {name: table.column(name) for name in ("slice", "sequence")}
    columns["mask"] = table.column(*MASK)
    manifest.warn_of_unused_columns(table, columns)
    rows = table.rows(columns, required=["path"], unchecked=["path", "mask"])
    manifest.warn_of_repeats(table.name, rows)
    _respell(table, rows)
    if blank := sum("mask" not in row for _, row in rows):
        warn(f"Took {counted(blank, 'row')} of {table.name} with no mask to have no lesion.")

    reader, groups = _RowReader(table, rows, path.parent), _grouped(table, rows)
    scans = list[OutlinedScan]()
    for done, group in enumerate(groups):
        progress("Reading scans and masks", done / len(groups))
        scans.extend(reader.scans(group))
    problems = [f"{table.name}, row {line}: {why}" for line, why in sorted(reader.refused.items())]
    if not any(scan.masks for scan in scans):
        cause = problems[0] if problems else "Draw lesions white on black, or as non-zero voxels."
        raise InputError(f"No mask of {table.name} could be read and shows a lesion. {cause}")
    masked = [line for line, row in rows if "mask" in row]
    # What is left of masks that were all saved in one wrong way is no fair sample, or is misread.
    if 2 * len(unread := [line for line in masked if line in reader.refused]) > len(masked):
        raise InputError(f"Most masks cannot be used, in {rows_named(unread)}. {problems[0]}")
    for note, names in reader.notes.items():
        warn(f"{some(dict.fromkeys(names), 3)}: {note}")
    for problem in problems:
        warn(f"Skipped: {problem}")
    return scans


def _respell(table: Table, rows: Sequence[TableRow]) -> None:
    """Gives each subject and sequence one spelling. With no subjects, each row is its own."""
    nobody = [line for line, row in rows if "subject" not in row]
    if 0 < len(nobody) < len(rows):
        raise InputError(f"{table.name} has no subject in {rows_named(nobody)}. Give each one.")
    for column in ("subject", "sequence"):
        usual = canonical_spellings(row[column] for _, row in rows if column in row)
        for _, row in rows:
            if column in row:
                row[column] = usual[row[column]]
    for _, row in rows:
        row.setdefault("subject", row["path"])


def _grouped(table: Table, rows: Sequence[TableRow]) -> list[list[TableRow]]:
    """The rows of each scan, from its first slice to its last."""
    groups: dict[object, dict[int, TableRow]] = defaultdict(dict)
    for line, row in rows:
        number = whole_number(row.get("slice", "0"))
        if not re.fullmatch("-?[0-9]{1,9}", number):
            raise InputError(f'{table.name}, row {line}, has the slice "{number}". Write a number.')
        sequence, split = row.get("sequence", ""), manifest.split_of(table, (line, row))
        scan = groups[(row["subject"], sequence, split) if "slice" in row else line]
        if int(number) in scan:
            raise InputError(
                f"{table.name}, rows {scan[int(number)][0]} and {line}, are the same slice of one "
                "subject. Tell a subject's scans apart in a column called sequence."
            )
        scan[int(number)] = line, row
    return [[scan[number] for number in sorted(scan)] for scan in groups.values()]


@dataclass
class _RowReader:
    """Reads the scans and masks that a manifest's rows name.

    Attributes:
        refused: By line, why a row was left out.
        notes: For each assumption, the masks that it was made of.
    """

    table: Table
    rows: Sequence[TableRow]
    folder: Path
    refused: dict[int, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def scans(self, rows: Sequence[TableRow]) -> Iterator[OutlinedScan]:
        """One, unless the pictures differ in size."""
        first, split = rows[0][1], manifest.split_of(self.table, rows[0])
        stacks: dict[object, list[_Slice]] = defaultdict(list)
        for line, row in rows:
            try:
                for column in ("path", "mask"):
                    if why := cell_error(row.get(column, "")):
                        raise InputError(f"the {column} {why}")
                file = self._file(row["path"])
                mask = self._file(row["mask"]) if "mask" in row else None
                if is_volume(file):
                    stacks[line] = list(self._slices(file, mask, row))
                else:
                    pixels, outline = self._picture(file, mask)
                    stacks[pixels.shape].append((pixels, outline))
            except InputError as error:
                self.refused[line] = str(error)
        for stack in stacks.values():
            values = np.stack([to_bytes(shrink(pixels, MAX_SIDE)) for pixels, _ in stack])
            masks = {
                index: resize(mask.astype(np.float32), values.shape[1:3]) >= 0.5
                for index, (_, mask) in enumerate(stack)
                if mask is not None and mask.any()
            }
            volume = Volume(values, (0, 255))
            yield OutlinedScan(first["subject"], first.get("sequence", ""), split, volume, masks)

    def _file(self, name: str) -> File:
        return File(name, manifest.located(self.folder, name).absolute())

    def _noted(self, mask: File, outline: Mask, notes: Sequence[str]) -> Mask:
        for note in notes:
            self.notes.setdefault(note, []).append(mask.name)
        return outline

    @cached_property
    def _background(self) -> Colour | None:
        """The one that the first masks with an outline share, if they do."""
        found = list[Colour]()
        for mask in (self._file(row["mask"]) for _, row in self.rows if "mask" in row):
            with suppress(InputError):
                if outlines.is_picture(mask):
                    pictures = outlines.picture_masks(mask)
                    found += [edge_colour(pictures)] if np.ptp(pictures, (1, 2)).any() else []
            if len(found) == manifest.SAMPLE:
                break
        return found[0] if len(set(found)) == 1 else None

    def _picture(self, file: File, mask: File | None) -> _Slice:
        pixels = decode_image(file).pixels
        if pixels.ndim == 3 and np.ptp(pixels, axis=2).max() > 0.1:
            warn("Some pictures are in colour, and a lesion model sees them in grey.")
        return to_grey(pixels), self._on_picture(file, mask, pixels.shape[:2]) if mask else None

    def _on_picture(self, file: File, mask: File, size: tuple[int, int]) -> Mask:
        """A NIfTI or DICOM mask goes on the image as it is stored, since it is trained on so."""
        if not outlines.is_picture(mask):
            volume = volume_loader(file, {}, None)()
            outline = self._noted(mask, *outlines.read_outline([mask], volume))
            stored = volume.geometry.to_source(outline).T if volume.geometry else outline
            return outlines.resize_outline(stored, size)[0]
        outline, notes = outlines.read_picture_outline(mask, lambda: self._background)
        if outline.shape != size:
            raise InputError(
                f"{mask.name} has {outline.shape[1]} x {outline.shape[0]} pixels, and {file.name} "
                f"has {size[1]} x {size[0]}. Save each mask at its picture's size."
            )
        return self._noted(mask, outline, notes)

    def _slices(self, file: File, mask: File | None, row: Mapping[str, str]) -> Iterator[_Slice]:
        volume = volume_loader(file, row, None)()
        outline = self._noted(mask, *outlines.read_outline([mask], volume)) if mask else None
        for index in chosen_slices(row.get("slices"), len(volume), file.name):
            pixels = to_grey(volume.shown(index, volume.scale))
            yield pixels, None if outline is None else outline[index]
