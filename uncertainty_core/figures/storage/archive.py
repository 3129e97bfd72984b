"""The figure archive: a zip with a figure, its numbers, and all it takes to make it again."""

import io
import json
import zipfile
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.errors import InputError, check_version
from uncertainty_core.figures.content.blocks import (
    Block,
    Chart,
    Charts,
    FigureContent,
    Input,
    Legend,
    ResultFigure,
    Row,
    Series,
    Text,
)
from uncertainty_core.figures.content.panels import Panel, Quantity
from uncertainty_core.figures.drawing.options import FigureFormat, FigureOptions
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.files import zipped
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import reading
from uncertainty_core.inputs.image import Crop, Image, Pixels
from uncertainty_core.inputs.read import read_file

# These tags, and the names of the classes' fields, are part of the figure archive's format.
_TYPES: dict[str, Any] = {"Text": Text, "Row": Row, "Charts": Charts, "Chart": Chart}
_TYPES |= {"Series": Series, "Panel": Panel, "Quantity": Quantity, "Legend": Legend}
_TAGS = {kind: tag for tag, kind in _TYPES.items()}
FORMAT, FORMAT_VERSION = "doubtmap-figure", 3
LIBRARIES = ("doubtmap", "torch", "torchvision", "timm", "captum", "shap", "numpy", "matplotlib")


def _pack(blocks: FigureContent) -> tuple[Any, Arrays]:
    """As JSON, and the arrays that it refers to. One that several panels share is stored once."""
    arrays: Arrays = {}
    names: dict[int, str] = {}

    def pack(value: Any) -> Any:
        if is_dataclass(value):
            parts = {each.name: getattr(value, each.name) for each in fields(value)}
            return {"type": _TAGS[type(value)]} | {name: pack(x) for name, x in parts.items()}
        if isinstance(value, np.ndarray | pd.Series):
            value = np.asarray(value)
            arrays[names.setdefault(id(value), str(len(names)))] = value  # which keeps the id taken
            return {"array": names[id(value)]}
        if isinstance(value, Mapping):
            return {"pairs": pack(list(value.items()))}
        if isinstance(value, list | tuple):
            return [pack(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    return pack(list(blocks)), arrays


def _unpack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(each, arrays) for each in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "pairs" in value:
        return dict(_unpack(value["pairs"], arrays))
    parts = {name: _unpack(part, arrays) for name, part in value.items() if name != "type"}
    return _TYPES[value["type"]](**parts)


class ModelRecord(BaseModel):
    name: str
    digest: str


class InputRecord(BaseModel):
    """``digest`` is that of the image as the model was given it. ``medical`` came in version 3."""

    digest: str
    included: bool
    notes: tuple[str, ...]
    frame: Crop | None
    warnings: tuple[str, ...] = ()
    medical: bool = False

    def image(self, pixels: Pixels) -> Image:
        return Image(
            pixels, self.notes, crop=self.frame, medical=self.medical, warnings=self.warnings
        )


class Manifest(BaseModel, validate_by_name=True, serialize_by_alias=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    figure_format: FigureFormat
    options: FigureOptions = Field(alias="printing")
    request: dict[str, Any] | None = Field(alias="view")
    models: list[ModelRecord]
    inputs: list[InputRecord]
    versions: dict[str, str | None]


@dataclass(frozen=True, eq=False)
class Archive:
    """``inputs`` holds ``None`` for each that was withheld."""

    manifest: Manifest
    blocks: FigureContent
    arrays: Arrays
    inputs: list[Input | None]


def pack_archive(
    figure: ResultFigure[object], options: FigureOptions, include_input: bool
) -> bytes:
    """``figure`` has been redacted with the same ``include_input``."""
    source = figure.source
    inputs = source.inputs if source else ()
    manifest = Manifest(
        figure_format="pdf",
        options=options,
        request=source.request.model_dump(mode="json") if source else None,
        models=[ModelRecord(name=n, digest=d) for n, d in (source.models if source else ())],
        inputs=[
            InputRecord(
                digest=x.digest,
                included=include_input,
                notes=x.notes,
                frame=x.crop,
                warnings=x.warnings,
                medical=x.medical,
            )
            for x in (each.image for each in inputs)
        ],
        versions=library_versions(),
    )
    layout, drawn = _pack(figure.blocks)
    files = {
        "figure.pdf": options.file(figure.blocks, "pdf"),
        "caption.txt": f"{figure.caption}\n".encode(errors="replace"),
        "manifest.json": manifest.model_dump_json(indent=2).encode(),
        "arrays.npz": to_npz(figure.arrays),
        **{f"{name}.csv": to_csv(table) for name, table in figure.all_tables().items()},
        "plate/layout.json": json.dumps(layout).encode(),
        "plate/arrays.npz": to_npz(drawn),
    }
    if include_input and inputs:
        pixels = {f"input{n}": each.image.pixels for n, each in enumerate(inputs)}
        originals = {
            f"original{n}": x.original for n, x in enumerate(inputs) if x.original is not None
        }
        files["inputs.npz"] = to_npz(pixels | originals)
    return zipped(files)


def read_archive(path: Path) -> Archive:
    """Nothing in it is unpickled, run, or taken as a path."""
    content = read_file(path)
    foreign = InputError(f"{path.name} is not a Doubtmap figure archive. Export one as a zip.")
    if not content.startswith(b"PK"):
        raise foreign
    with reading(path.name), _opened(content, path.name) as archive:
        names = archive.namelist()
        fields = json.loads(archive.read("manifest.json")) if "manifest.json" in names else {}
        if fields.get("format") != FORMAT:
            raise foreign
        check_version(path.name, fields["format_version"], FORMAT_VERSION)

        def arrays(name: str) -> Arrays:
            if name not in names:
                return {}
            with _opened(archive.read(name), path.name) as inner:
                return {Path(x).stem: np.load(io.BytesIO(inner.read(x))) for x in inner.namelist()}

        manifest, pixels = Manifest.model_validate(fields), arrays("inputs.npz")
        numbers = arrays("arrays.npz")
        if manifest.request and manifest.format_version == 1:
            manifest.request = _from_version_1(manifest.request, numbers)
        if manifest.request and manifest.format_version <= 2:
            manifest.request = from_version_2(manifest.request)
        blocks = _unpack(json.loads(archive.read("plate/layout.json")), arrays("plate/arrays.npz"))
        if not isinstance(blocks, tuple) or not all(isinstance(each, Block) for each in blocks):
            raise ValueError("its layout is not a list of texts, rows and charts")
        inputs = [
            Input(each.image(pixels[f"input{n}"]), pixels.get(f"original{n}"))
            if each.included
            else None
            for n, each in enumerate(manifest.inputs)
        ]
        return Archive(manifest, blocks, numbers, inputs)


def to_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def library_versions() -> dict[str, str | None]:
    def installed(library: str) -> str | None:
        try:
            return version(library)
        except PackageNotFoundError:  # a checkout that was never installed
            return None

    return {name: installed(name) for name in LIBRARIES}


def _from_version_1(request: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """It had a switch for the conflict map, which did nothing if the model could not make one."""
    request = {name: value for name, value in request.items() if name != "conflict"}
    if request["kind"] == "explain" and "conflict" in arrays:
        request["options"] = request["options"] | {
            "maps": ["belief", "vacuity", "dissonance", "conflict"]
        }
    return request


def from_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """It kept an experiment's settings in a part of their own, and repeated two options."""
    request = deepcopy(stored)
    for part in ("course", "dials", "aim"):
        request |= request.pop(part, {})
    if shown := request.pop("shown", None):
        over_original = shown.pop("over_original", False)
        request |= {} if request["kind"] == "sweep" else {"over_original": over_original}
        own = request.get("options") or [cell["options"] for row in request["rows"] for cell in row]
        for options in own if isinstance(own, list) else [own]:
            options |= shown
    return request


def _opened(content: bytes, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_bytes(name, sum(member.file_size for member in archive.infolist()))
    return archive
