"""One opinion, drawn: as bars, and for three classes as its Dirichlet."""

from collections.abc import Sequence

import cv2
import numpy as np

from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.figures.content.blocks import Chart, Series
from uncertainty_core.figures.content.panels import (
    ACCENT,
    BELIEF,
    DISSONANCE,
    VACUITY,
    Panel,
    Quantity,
)

DENSITY = Quantity("Density", "as a share of its peak", ACCENT, hue=270)
_CORNERS = {"A": (50, 320), "B": (350, 320), "C": (200, 60)}  # x and y in the picture
_SIZE = 360, 400


def dirichlet_panel(opinion: Opinion) -> Panel:
    """Each point of the triangle is a probability for each of three classes."""
    y, x = np.indices(_SIZE)
    corners = np.vstack([np.transpose(list(_CORNERS.values())), np.ones(3)])
    shares = np.stack([x, y, np.ones(_SIZE)], -1) @ np.linalg.inv(corners).T
    inside = (shares > 0).all(-1)
    log_density = np.log(shares.clip(1e-9)) @ opinion.evidence
    density = np.exp((log_density - log_density[inside].max()).clip(max=0)).astype(np.float32)
    density[~inside] = np.nan
    triangle = np.zeros(_SIZE, np.uint8)
    cv2.polylines(triangle, [np.array(list(_CORNERS.values()))], True, (200,), 3, cv2.LINE_AA)
    for name, (across, down) in _CORNERS.items():
        place = across - 10 + (across - 200) // 6, down + (18 if down > 200 else -16)
        cv2.putText(triangle, name, place, cv2.FONT_HERSHEY_SIMPLEX, 1, (255,), 2, cv2.LINE_AA)
    about = "bright where the true mix may lie"
    return Panel("The Dirichlet", about, (triangle / 255).astype(np.float32), density, DENSITY)


def opinion_chart(opinion: Opinion, classes: Sequence[str]) -> Chart:
    count = len(classes)
    series = [
        Series(BELIEF.name, np.arange(count), opinion.belief, BELIEF.colour, bars=True),
        Series(VACUITY.name, [count], [opinion.vacuity], VACUITY.colour, bars=True),
        Series(DISSONANCE.name, [count + 1], [opinion.dissonance], DISSONANCE.colour, bars=True),
    ]
    names = [*classes, VACUITY.name, DISSONANCE.name]
    return Chart("The opinion", "", "", series, (0, 1.03), dict(enumerate(names)))
