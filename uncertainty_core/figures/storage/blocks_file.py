"""A figure's blocks as JSON and arrays, so that it can be redrawn without model or input."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.figures.content.blocks import (
    Block,
    Chart,
    Charts,
    FigureContent,
    Legend,
    Row,
    Series,
    Text,
)
from uncertainty_core.figures.content.palette import Quantity
from uncertainty_core.figures.content.panels import Panel

# These tags, and the names of the classes' fields, are part of the figure archive's format.
_TYPES: dict[str, Any] = {"Text": Text, "Row": Row, "Charts": Charts, "Chart": Chart}
_TYPES |= {"Series": Series, "Panel": Panel, "Quantity": Quantity, "Legend": Legend}
_TAGS = {kind: tag for tag, kind in _TYPES.items()}


def pack_blocks(blocks: FigureContent) -> tuple[Any, Arrays]:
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


def unpack_blocks(layout: Any, arrays: Arrays) -> FigureContent:
    blocks = _unpack(layout, arrays)
    if not isinstance(blocks, tuple) or not all(isinstance(block, Block) for block in blocks):
        raise ValueError("its layout is not a list of texts, rows and charts")
    return blocks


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
