"""Rows of small pictures as plain HTML, which is far lighter than a chart for each."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape

import numpy as np
import streamlit as st

from pages.parts.state import links
from uncertainty_core.analysis.sweep import Sweep
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.map_panels import main_panels
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.content.sweeps import label_of
from uncertainty_core.figures.content.words import verdict
from uncertainty_core.figures.drawing.image_urls import colour_strip, data_url, hue_of, overlay_url
from uncertainty_core.inputs.image import shrink

PHOTO_SIDE = 64  # above it, JPEG is far smaller, and its losses do not show
FRAME = "frame"
SIDE = 192


def show_rows(rows: Sequence[Row], style: Style, side: int = 256) -> None:
    """``side`` is the most pixels to send for a picture."""
    st.html("".join(_row_html(row, style, side) for row in rows))


def _row_html(row: Row, style: Style, side: int) -> str:
    cells = "".join(_figure(panel, row, style, side) for panel in row.panels)
    label = "" if row.label is None else f'<b class="label">{escape(row.label)}</b>'
    return f'<div class="strip">{label}<div style="--columns: {row.columns}">{cells}</div></div>'


def _figure(panel: Panel, row: Row, style: Style, side: int) -> str:
    shown = panel if row.bars else replace(panel, why_empty="")
    alt = ", ".join(filter(None, [row.label, panel.title, shown.why_empty or panel.subtitle]))
    ground = shrink(np.ascontiguousarray(panel.underlay), side)
    picture = data_url(ground, "jpeg" if max(ground.shape) > PHOTO_SIDE else "png")
    title, subtitle, hue = escape(panel.title), escape(panel.subtitle), hue_of(panel)
    layers = [f'<img src="{picture}" alt="{escape(alt)}">']
    if panel.values is not None:
        layers.append(
            f'<img class="overlay" src="{overlay_url(panel, style, side)}" alt="" '
            f'data-hue="{hue}" style="opacity: {style.opacity}">'
        )
    if shown.why_empty:
        layers.append(f"<i>{escape(shown.why_empty)}</i>")
    layers += [
        f'<mark style="--across: {tag.across:.0%}; top: {tag.down:.0%}; '
        f'border-color: {tag.colour}">{escape(tag.text)}</mark>'
        for tag in (panel.tags() if row.bars else ())
    ]
    parts = (
        [f"<figcaption><b>{title}</b><span>{subtitle}</span></figcaption>"] if row.titles else []
    )
    parts.append(f"<div>{''.join(layers)}</div>")
    if row.bars and panel.has_bar:
        low, high = map(escape, panel.bar_ends(style))
        bar = colour_strip(style.colour_map(panel.quantity))
        parts.append(
            f'<small>{low}<img src="{bar}" alt="Colour scale" data-hue="{hue}">{high}</small>'
        )
    return f"<figure>{''.join(parts)}</figure>"


def show_frames(sweep: Sweep, style: Style) -> int:
    """Returns the frame that is shown at first."""
    count = len(sweep.frames)
    shown = links.option(FRAME, range(count), 0)
    labels = [f"{label_of(sweep, index)} · {index + 1}/{count}" for index in range(count)]
    data = {"labels": labels, "amounts": list(map(float, sweep.amounts))}
    links.option_component("scrubber", data, FRAME, range(count), 0)
    frames = (
        f"<div{'' if index == shown else ' hidden'}>"
        f"{_row_html(Row(list(main_panels(frame).values()), 2), style, SIDE)}"
        f"<p>{escape(verdict(frame))}</p></div>"
        for index, frame in enumerate(sweep.frames)
    )
    st.html(f'<div class="frames">{"".join(frames)}</div>')
    return shown
