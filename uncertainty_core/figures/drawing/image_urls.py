"""Pictures and maps as images for the browser."""

import base64
import io
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import PIL.Image
from matplotlib.colors import Colormap
from numpy.typing import NDArray

from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.inputs.image import shrink, to_bytes

LEVELS = 255


def data_url(pixels: NDArray[Any], kind: Literal["png", "jpeg"] = "png") -> str:
    """Pixels in [0, 1] as an image that needs no request and no file."""
    return _url(PIL.Image.fromarray(to_bytes(pixels)), kind, quality=90)


def palette_of(colours: Colormap) -> bytes:
    """255 colours and a clear one for where a map does not reach: all as RGB, and then as alpha."""
    rgba = np.pad(colours((np.arange(LEVELS) + 0.5) / LEVELS, bytes=True), ((0, 1), (0, 0)))
    return rgba[:, :3].tobytes() + rgba[:, 3].tobytes()


def shares_url(shares: NDArray[Any], colours: Colormap, is_opaque: bool = False) -> str:
    """Values in [0, 1] as a PNG whose palette a browser can swap. NaN is clear."""
    levels = np.where(np.isnan(shares), LEVELS, np.minimum(shares * LEVELS, LEVELS - 1))
    picture, palette = PIL.Image.fromarray(levels.astype(np.uint8)), palette_of(colours)
    picture.putpalette(palette[:768])
    return _url(picture, "png", transparency=LEVELS if is_opaque else palette[768:])


def colour_strip(colours: Colormap) -> str:
    return shares_url(np.linspace(0, 1, 128)[None], colours, is_opaque=True)


def overlay_url(panel: Panel, style: Style, side: int) -> str:
    """The map alone, at full opacity, with no side longer than ``side``."""
    if not panel.has_bar:
        return data_url(shrink(panel.overlay(replace(style, opacity=1)), side))
    assert panel.values is not None
    shares = np.where(np.isnan(panel.values), np.float32(np.nan), panel.shares(style))
    return shares_url(shrink(shares, side), style.colour_map(panel.quantity))


def hue_of(panel: Panel) -> str:
    """The browser's key for the map's own palette. Empty if the palette cannot be swapped."""
    return str(panel.quantity.hue) if panel.quantity.scale == "amounts" else ""


def _url(picture: PIL.Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, compress_level=3, **options)
    return f"data:image/{kind};base64," + base64.b64encode(buffer.getvalue()).decode()
