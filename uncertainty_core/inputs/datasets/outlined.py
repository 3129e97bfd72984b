"""Manifests with a ``mask`` column: scans, and the outlines of their lesions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uncertainty_core.errors import InputError, counted, taking_notes, warn
from uncertainty_core.inputs.datasets import manifest
from uncertainty_core.inputs.datasets.dataset import Split
from uncertainty_core.inputs.datasets.read import is_table
from uncertainty_core.inputs.datasets.volumes import chosen_slices, is_volume, volume_loader
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask, Pixels, resize, shrink, to_bytes, to_grey
from uncertainty_core.inputs.outlines.read import mask_of, read_outline
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import usual_spellings, whole_number
from uncertainty_core.inputs.tables.read import Table, TableRow, read_table, rows_named
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.progress import Progress, silent

MASK = ("mask", "mask_path", "mask_file", "masks", "segmentation", "outline")
MAX_SIDE = 320  # a lesion model sees far less, and every scan is held in memory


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
    """Whether this is a manifest whose ``mask`` column names files. One may say who wears one."""
    if not (is_table(path) and path.is_file()):
        return False
    with taking_notes():  # they are given when it is read
        table = read_table(path, {"path": manifest.COLUMNS["path"]})
    place = table.place(*MASK)
    cells = [] if place is None else [cell for cell in table.cells(place) if cell]
    return any(manifest.names_a_file(path.parent, cell) for cell in cells[: manifest.SAMPLE])


def read_outlined(path: Path, progress: Progress = silent) -> list[OutlinedScan]:
    """A row is a volume or a picture. Pictures with a ``subject`` and a ``slice`` form volumes."""
    table = read_table(path, {"path": manifest.COLUMNS["path"], "mask": MASK})
    places = manifest.manifest_places(table, path.parent) | {"label": None}
    places |= {name: table.place(name) for name in ("slice", "sequence")}
    places["mask"] = table.place(*MASK)
    manifest.name_unused_columns(table, places)
    rows = table.rows(places, required=["path"])
    manifest.name_repeats(table.name, rows)
    _respell(table, rows)
    if blank := sum("mask" not in row for _, row in rows):
        warn(f"Took {counted(blank, 'row')} of {table.name} with no mask to have no lesion.")

    scans, problems, groups = list[OutlinedScan](), list[str](), _grouped(table, rows)
    for done, group in enumerate(groups):
        progress("Reading scans and masks", done / len(groups))
        scans += _scans(table, group, path.parent, problems)
    if not any(scan.masks for scan in scans):
        cause = problems[0] if problems else "Draw lesions white on black, or as non-zero voxels."
        raise InputError(f"No mask of {table.name} could be read and shows a lesion. {cause}")
    for problem in problems:
        warn(f"Skipped: {problem}")
    return scans


def _respell(table: Table, rows: Sequence[TableRow]) -> None:
    """Gives each subject and sequence one spelling. With no subjects, each row is its own."""
    nobody = [line for line, row in rows if "subject" not in row]
    if 0 < len(nobody) < len(rows):
        raise InputError(f"{table.name} has no subject in {rows_named(nobody)}. Give each one.")
    for column in ("subject", "sequence"):
        usual = usual_spellings(row[column] for _, row in rows if column in row)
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


def _scans(
    table: Table, rows: Sequence[TableRow], folder: Path, problems: list[str]
) -> Iterator[OutlinedScan]:
    """One, unless the pictures differ in size."""
    first, split = rows[0][1], manifest.split_of(table, rows[0])
    stacks: dict[object, list[tuple[Pixels, Mask | None]]] = defaultdict(list)
    for line, row in rows:
        file = _file(folder, row["path"])
        mask = _file(folder, row["mask"]) if "mask" in row else None
        try:
            if is_volume(file):
                stacks[line] = list(_volume_slices(file, mask, row))
            else:
                pixels, outline = _picture(file, mask)
                stacks[pixels.shape].append((pixels, outline))
        except InputError as error:
            problems.append(str(error))
    for stack in stacks.values():
        values = np.stack([to_bytes(shrink(pixels, MAX_SIDE)) for pixels, _ in stack])
        masks = {
            index: resize(mask.astype(np.float32), values.shape[1:3]) >= 0.5
            for index, (_, mask) in enumerate(stack)
            if mask is not None and mask.any()
        }
        volume = Volume(values, (0, 255))
        yield OutlinedScan(first["subject"], first.get("sequence", ""), split, volume, masks)


def _file(folder: Path, name: str) -> File:
    return File(name, manifest.located(folder, name).absolute())


def _picture(file: File, mask: File | None) -> tuple[Pixels, Mask | None]:
    pixels = decode_image(file).pixels
    if pixels.ndim == 3 and np.ptp(pixels, axis=2).max() > 0.1:
        warn("Some pictures are in colour, and a lesion model sees them in grey.")
    if mask is None:
        return to_grey(pixels), None
    drawn = decode_image(mask).pixels
    try:
        outline = mask_of(drawn)
    except InputError as error:
        raise InputError(f"{mask.name}: {error}") from error
    if outline.shape != pixels.shape[:2]:
        raise InputError(
            f"{mask.name} has {outline.shape[1]} x {outline.shape[0]} pixels, and {file.name} has "
            f"{pixels.shape[1]} x {pixels.shape[0]}. Save each mask at its picture's size."
        )
    return to_grey(pixels), outline


def _volume_slices(
    file: File, mask: File | None, row: Mapping[str, str]
) -> Iterator[tuple[Pixels, Mask | None]]:
    volume = volume_loader(file, row, None)()
    outline, notes = (None, ()) if mask is None else read_outline([mask], volume)
    for note in notes:
        warn(f"{row['mask']}: {note}")
    for index in chosen_slices(row.get("slices"), len(volume), file.name):
        yield (
            to_grey(volume.shown(index, volume.scale)),
            None if outline is None else outline[index],
        )
