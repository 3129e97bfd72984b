"""A result as files: its figure, its arrays, and a manifest of how it was made."""

import io
import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.explanations import explanation_plate
from uncertainty_core.figures.palette import Style
from uncertainty_core.figures.sheet import draw, encode
from uncertainty_core.figures.words import verdict
from uncertainty_core.files import replace_file

MANIFEST_VERSION = 1
LIBRARIES = ("doubtmap", "torch", "torchvision", "timm", "captum", "shap", "numpy", "matplotlib")


def save_result(result: Findings, folder: Path, prefix: str = "") -> None:
    """Write ``figure.png``, ``arrays.npz`` and ``manifest.json``, each after ``prefix``."""
    files = {
        "figure.png": encode(draw(explanation_plate(result), Style())),
        "arrays.npz": _arrays(result),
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
        "options": origin.options.model_dump() | {"background": list(origin.background_digests)},
        "result": result.row()
        | {
            "verdict": verdict(result),
            "skipped_belief": result.maps.skipped_belief,
            "residual": result.residual,
            "warnings": list(result.warnings),
        },
        "versions": {name: _version(name) for name in LIBRARIES},
    }


def _arrays(result: Findings) -> bytes:
    buffer, maps = io.BytesIO(), result.maps
    np.savez_compressed(
        buffer,
        input=result.image.pixels,
        evidence=result.opinion.evidence,
        adjusted_evidence=result.adjusted.evidence,
        belief=maps.belief,
        vacuity=maps.vacuity,
        dissonance=maps.dissonance,
        class_indices=list(maps.by_class),
        class_maps=np.stack(list(maps.by_class.values())),
    )
    return buffer.getvalue()


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # a checkout that was never installed
        return None
