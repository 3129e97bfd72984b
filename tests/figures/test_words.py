"""A figure's words are about what it shows."""

import re

import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.figures.content.blocks import Row, Text
from uncertainty_core.figures.content.deletions import deletion_story
from uncertainty_core.figures.content.grids import grid_figure

SHIRT = SAMPLES / "t-shirt.png"


def words(blocks, sentences=True):
    found = [x.text for x in blocks if isinstance(x, Text) and sentences]
    found += [f"{y.subtitle} {y.corner}" for x in blocks if isinstance(x, Row) for y in x.panels]
    return " ".join(found)


@pytest.mark.parametrize(("adjusted", "when"), [(False, "before"), (True, "after")])
def test_figure_and_caption_both_say_which_opinion_they_show(mnist, adjusted, when):
    result = uc.explain(mnist, SHIRT, adjusted_maps=adjusted)
    before, after = (f"{each.belief.max():.2f}" for each in (result.opinion, result.adjusted))
    figure = result._result_figure()
    assert before != after
    assert re.search(f"Before CLEAR, [^.]*{before}.*After it, [^.]*{after}", figure.caption)
    for text in (figure.caption, words(figure.blocks)):
        assert f"weighed by the opinion {when} CLEAR" in text
    shown = f"{after} in “{result.label}” after CLEAR" if adjusted else f"{before} in"
    assert shown in words(figure.blocks, sentences=False)


def test_no_picture_names_an_unfamiliar_images_class_without_a_mark(mnist, seven):
    def figures(image):
        result, sweep = uc.explain(mnist, image), uc.sweep(mnist, image, span=(0, 2), frames=2)
        grids = [
            grid_figure([[result]], [""], x, [None]) for x in (["input", "belief"], ["belief"])
        ]
        pictures = [x.blocks for x in (result._result_figure(), sweep._result_figure(), *grids)]
        others = uc.deletion_curves, uc.region_map, lambda *a: uc.invert_features(*a, steps=1)
        return [
            *(words(blocks, sentences=False) for blocks in pictures),
            sweep._result_figure().film[0][0].text,
            *(words(make(mnist, image)._result_figure().blocks) for make in others),
        ]

    assert all("unfamiliar" in text for text in figures(SHIRT))
    assert not any("unfamiliar" in text for text in figures(seven))


@pytest.mark.parametrize(("name", "best"), [("belief", max), ("vacuity", min), ("dissonance", max)])
def test_the_deletion_headline_is_the_tables_verdict_on_that_map(mnist, torn, name, best):
    experiment = uc.deletion_curves(mnist, torn, ["fullgrad", "ig", "gradcam"])
    gaps = experiment.table.query("map == @name").set_index("order")["ΔAOPC"].round(2)
    method, control = (best(part.index, key=part.get) for part in (gaps[:3], gaps[3:]))
    story = deletion_story(experiment._result_figure().result, name)
    wins = best(control, method, key=gaps.get) == method
    assert story.startswith(f"The best {name} map, by {method}, {'beats' if wins else 'does not'}")
    assert f"{control.lower()}: ΔAOPC {gaps[method]:.2f} against {gaps[control]:.2f}" in story
    assert ("lower is better" in story) == (name == "vacuity")
    assert story in experiment._result_figure().caption


def test_only_one_number_is_called_an_images_raw_conflict(mnist):
    inversion = uc.invert_features(mnist, SHIRT, steps=1)._result_figure()
    assert "raw conflict" not in words(inversion.blocks) + inversion.caption
