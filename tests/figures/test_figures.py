import csv
import io
import re
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.figures.content import map_panels, words
from uncertainty_core.figures.content.explanations import explanation_blocks
from uncertainty_core.figures.content.panels import BELIEF, DISSONANCE, VACUITY, Style
from uncertainty_core.figures.drawing import page_layout
from uncertainty_core.figures.drawing import plotly_figures as screen
from uncertainty_core.figures.storage.tables import to_csv

AWKWARD = r"$\frac{$ <b>é_1"


@pytest.fixture
def result(mnist, torn):
    return uc.explain(mnist, torn)


@pytest.mark.parametrize(
    ("evidence", "unfamiliar", "scale", "expected"),
    [
        ([900, 0], False, 1, "is confident that this is “0”"),
        ([900, 0], False, 0.1, "unusual features"),
        ([20, 0], False, 1, "leans towards “0”"),
        ([2, 0], False, 1, "little evidence"),
        ([50, 40], False, 1, "torn between “0” and “1”"),
        ([900, 0], True, 1, "unlike the data.*should not be trusted"),
        ([50, 40], True, 1, "unlike the data.*between “0” and “1”"),
    ],
)
def test_the_verdict_follows_the_opinion(result, evidence, unfamiliar, scale, expected):
    latent = replace(result.latent, unfamiliar=unfamiliar, scale=scale)
    opinion = uc.Opinion.from_evidence(evidence + [0] * 8)
    assert re.search(
        expected, words.verdict(replace(result, label="0", opinion=opinion, latent=latent))
    )


def test_an_empty_map_says_why(result):
    assert not any(panel.why_empty for panel in map_panels.main_panels(result).values())
    strict = result.redrawn(Options(threshold=0.5))
    assert "a belief above 0.5" in map_panels.main_panels(strict)["dissonance"].why_empty


def test_scales_are_fixed_until_stretched(result):
    def ranges(style):
        panels = list(map_panels.main_panels(result).values())
        figure = screen.panel_row(panels, style, screen.RowLayout(4, 18))
        return [(trace.zmin, trace.zmax) for trace in figure.data if trace.type == "heatmap"]

    assert ranges(Style()) == [(0, 1), (0, 1), (0, 0.5)]
    dissonance = result.maps.dissonance
    assert ranges(Style(stretch=True))[2] == (dissonance.min(), dissonance.max())


@pytest.mark.parametrize("quantity", [BELIEF, VACUITY, DISSONANCE])
def test_our_colour_maps_rise_evenly_in_lightness(quantity):
    rgb = Style().colour_map(quantity)(np.linspace(0, 1, 16))[None, :, :3]
    steps = np.diff(cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2Lab)[0, :, 0])
    assert steps == pytest.approx(steps.mean(), rel=0.15)


def test_class_names_and_the_notice_are_drawn_as_typed(result):
    origin = replace(result.origin, classes=(AWKWARD,) * 10, notice="Not for diagnosis.")
    given = replace(result.ingredients, classes=origin.classes)
    result = replace(result, label=AWKWARD, origin=origin, ingredients=given)
    figure = page_layout.draw(explanation_blocks(result), Style())
    assert page_layout.encode(figure).startswith(
        b"\x89PNG"
    )  # as mathematics, the name would not parse
    texts = [text.get_text() for axes in figure.axes for text in axes.texts]
    assert any(AWKWARD in text for text in texts)
    assert any("Not for diagnosis." in text for text in texts)
    title = screen.panel_row(
        map_panels.class_panels(result), Style(), screen.RowLayout(16, 12)
    ).layout.annotations[0]
    assert title.text == r"<b>&#36;\frac{&#36; &lt;b&gt;é_1</b>"


def test_a_name_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers():
    names = ["=1+1.png", "+a", "-a", "@a", " =a", 'a,"b"\n.png', None]
    content = to_csv(pd.DataFrame({"image": names, "score": -1.5}))
    rows = list(csv.reader(io.StringIO(content.decode(), newline="")))[1:]
    assert [row[0] for row in rows] == ["'=1+1.png", "'+a", "'-a", "'@a", "' =a", 'a,"b"\n.png', ""]
    assert {row[1] for row in rows} == {"-1.5"}


def test_a_faint_favourite_is_no_leaning_and_no_lesion_is_not_health(result):
    latent = replace(result.latent, unfamiliar=False, p_value=1.0)
    flat = replace(result, opinion=uc.Opinion.from_evidence([6] + [4] * 9), latent=latent)
    assert words.verdict(flat).startswith("No class stands out")
    assert words.familiarity(flat).startswith("As familiar as any")
    clean = uc.explain(uc.load_model("glioma"), SAMPLES / "head.png", "local")
    assert "one slice. That does not mean healthy" in words.verdict(clean)


def test_a_slide_has_an_explanations_five_panels_side_by_side():
    result = uc.explain(uc.load_model("cifar10"), SAMPLES / "tiny-cat.png", "local")
    pictures = [x for x in result.figure(size="slide").axes if x.images]
    tops = [x.get_position().y1 for x in pictures]
    assert tops.count(max(tops)) == 5
