"""An explanation as three plain files: its figure, its arrays, and a manifest."""

import json
from pathlib import Path
from typing import Any

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.archive import library_versions, to_npz
from uncertainty_core.figures.explanations import explanation_arrays, explanation_plate
from uncertainty_core.figures.printing import Printing
from uncertainty_core.figures.words import verdict
from uncertainty_core.files import replace_file

MANIFEST_VERSION = 1  # keys and arrays may be added; none changes its meaning


def save_result(result: Findings, folder: Path, prefix: str = "") -> None:
    """Write ``figure.png``, ``arrays.npz`` and ``manifest.json``, each after ``prefix``."""
    files = {
        "figure.png": Printing(dpi=180).file(explanation_plate(result), "png"),
        "arrays.npz": to_npz({"input": result.image.pixels} | explanation_arrays(result)),
        "manifest.json": json.dumps(manifest(result), indent=2, ensure_ascii=False).encode(),
    }
    for name, content in files.items():
        replace_file(folder / f"{prefix}{name}", content)


def manifest(result: Findings) -> dict[str, Any]:
    origin = result.origin
    return {
        "format_version": MANIFEST_VERSION,
        "model": {
            "name": origin.model_name,
            "digest": origin.model_digest,
            "classes": list(origin.classes),
            "notice": origin.notice,
        },
        "input": {"digest": result.image.digest, "notes": list(result.image.notes)},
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
