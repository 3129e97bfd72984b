"""Rows of small pictures as plain HTML, which is far lighter than a chart for each."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape

import numpy as np
import streamlit as st

from uncertainty_core.front import figures
from uncertainty_core.front.images import shrink

PHOTO_SIDE = 64  # above it, JPEG is far smaller, and its losses do not show


def show_rows(rows: Sequence[figures.Row], style: figures.Style, side: int = 256) -> None:
    """``side`` is the most pixels to send for a picture."""
    st.html("".join(row_html(row, style, side) for row in rows))


def row_html(row: figures.Row, style: figures.Style, side: int) -> str:
    cells = "".join(_figure(panel, row, style, side) for panel in row.panels)
    label = "" if row.label is None else f'<b class="label">{escape(row.label)}</b>'
    return f'<div class="strip">{label}<div style="--columns: {row.columns}">{cells}</div></div>'


def _figure(panel: figures.Panel, row: figures.Row, style: figures.Style, side: int) -> str:
    shown = panel if row.bars else replace(panel, why_empty="")
    alt = ", ".join(filter(None, [row.label, panel.title, shown.why_empty or panel.subtitle]))
    ground = shrink(np.ascontiguousarray(panel.underlay), side)
    picture = figures.data_url(ground, "jpeg" if max(ground.shape) > PHOTO_SIDE else "png")
    title, subtitle, hue = escape(panel.title), escape(panel.subtitle), figures.hue_of(panel)
    layers = [f'<img src="{picture}" alt="{escape(alt)}">']
    if panel.values is not None:
        layers.append(
            f'<img class="overlay" src="{figures.overlay_url(panel, style, side)}" alt="" '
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
        bar = figures.colour_strip(style.colour_map(panel.quantity))
        parts.append(
            f'<small>{low}<img src="{bar}" alt="Colour scale" data-hue="{hue}">{high}</small>'
        )
    return f"<figure>{''.join(parts)}</figure>"
