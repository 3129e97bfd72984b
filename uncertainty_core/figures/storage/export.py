"""A figure as a file of any format, and an explanation as its three plain files."""

import json
import os
from pathlib import Path
from typing import Any, Literal, get_args

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.figures.content.redaction import is_medical, redacted
from uncertainty_core.figures.content.words import verdict
from uncertainty_core.figures.drawing.options import FigureFormat, FigureOptions
from uncertainty_core.figures.storage.archive import library_versions, pack_archive, to_npz
from uncertainty_core.figures.storage.tables import to_csv, to_latex
from uncertainty_core.files import folder_lock, replace_file, writing_to
from uncertainty_core.inputs.anatomy import AnatomyMask
from uncertainty_core.inputs.image import Image, Pixels

Format = Literal["png", "pdf", "svg", "gif", "csv", "tex", "npz", "zip"]
MANIFEST_VERSION = 1  # keys and arrays may be added; none changes its meaning
RESULT_FILES = MANIFEST, FIGURE, ARRAYS = "manifest.json", "figure.png", "arrays.npz"


def export(
    figure: ResultFigure[object],
    kind: str,
    options: FigureOptions,
    *,
    table: str | None = None,
    include_input: bool | None = None,
) -> bytes:
    """The content of a file whose extension is ``kind``.

    Args:
        table: Which one, for ``csv`` and ``tex``; by default the first.
        include_input: As for ``redacted``. By default, a ``zip`` has its input unless that is
            a scan, and otherwise no picture of it.
    """
    if kind in get_args(FigureFormat):
        return options.file(redacted(figure, include_input).blocks, kind)  # type: ignore[arg-type]
    if kind == "gif" and figure.film:
        return options.gif(redacted(figure, include_input).film)
    if kind in ("csv", "tex") and (tables := figure.all_tables()):
        if table not in (None, *tables):
            raise InputError(f'There is no table "{table}". Choose {" or ".join(tables)}.')
        name = table or next(iter(tables))
        return (
            to_csv(tables[name])
            if kind == "csv"
            else to_latex(figure.printed.get(name, tables[name]))
        )
    if kind == "npz":
        return to_npz(redacted(figure, include_input).arrays)
    if kind == "zip":
        included = not is_medical(figure) if include_input is None else include_input
        return pack_archive(redacted(figure, included), options, included)
    offered = [each for each in get_args(Format) if each != "gif" or figure.film]
    raise InputError(f'This cannot be exported as ".{kind}". Choose .{", .".join(offered)}.')


def result_files(
    explained: ResultFigure[Findings], include_input: bool | None = None
) -> dict[str, bytes]:
    """The manifest comes first, since it marks the others as a saved result's."""
    figure, result = redacted(explained, include_input), explained.result
    how_stored, pixels = _input(result.image, include_input)
    return {
        MANIFEST: json.dumps(_manifest(result, how_stored), indent=2, ensure_ascii=False).encode(),
        FIGURE: FigureOptions(dpi=180).file(figure.blocks, "png"),
        ARRAYS: to_npz({**pixels, **figure.arrays}),
    }


def save_result(
    explained: ResultFigure[Findings], folder: Path, include_input: bool | None = None
) -> None:
    """Write the three files, in place of an earlier result's but of nothing else."""
    files = result_files(explained, include_input)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with writing_to(folder), folder_lock(folder):
        earlier = _subject(folder / MANIFEST)
        for name, content in files.items():
            if not _may_replace(folder / name, content, has_manifest=earlier is not None):
                raise InputError(
                    f"{folder / name} is not part of a saved result, and would be replaced. "
                    "Choose another folder, or move that file away."
                )
        for name, content in files.items():
            replace_file(folder / name, content)
        if earlier not in (None, _subject(folder / MANIFEST)):
            warn(f"Replaced the result in {folder}, which was of another image, model or options.")


def _manifest(result: Findings, how_stored: str) -> dict[str, Any]:
    origin, image = result.origin, result.image
    return {
        "format_version": MANIFEST_VERSION,
        "model": {
            "name": origin.model_name,
            "digest": origin.model_digest,
            "classes": list(origin.classes),
            "notice": origin.notice,
        },
        "input": {"digest": image.digest, "notes": list(image.notes), "pixels": how_stored},
        "options": origin.options.model_dump()
        | {"background": [each.digest for each in origin.background]},
        "result": result.row()
        | {
            "verdict": verdict(result),
            "target": result.ingredients.focus.target,
            "versus": result.ingredients.focus.versus,
            "skipped_belief": result.maps.skipped_belief,
            "residual": result.residual,
            "warnings": list(result.warnings),
        },
        "versions": library_versions(),
    }


def _input(image: Image, include_input: bool | None) -> tuple[str, dict[str, Pixels]]:
    """How it is stored, and its array if it has one."""
    if include_input is False or (image.burned_in and not include_input):
        return "withheld", {}
    if not include_input and (cut := AnatomyMask.of(image)) and not cut.anatomy.all():
        return "cut to the anatomy", {"input": cut.picture(image.pixels)}
    return "whole", {"input": image.pixels}


def _subject(path: Path) -> tuple[object, ...] | None:
    """What a saved result's manifest is about; ``None`` for any other file."""
    try:
        fields = json.loads(path.read_bytes())
        return fields["model"]["digest"], fields["input"]["digest"], fields["options"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _may_replace(path: Path, content: bytes, has_manifest: bool) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    earlier = path.read_bytes()
    if earlier == content or not has_manifest:
        return earlier == content
    if path.name == FIGURE:  # a program may have drawn it again, at another size
        return b"tEXtSoftware\0Matplotlib" in earlier[:100]
    if path.name == ARRAYS:
        return b"adjusted_evidence.npy" in earlier
    return path.name == MANIFEST
