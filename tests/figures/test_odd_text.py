"""Whatever a name holds, the file that it is exported in still opens, and shows it as text."""

import csv
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_core.figures.content.blocks import Chart, Charts, Legend, Row, Series, Text
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.drawing.options import FigureOptions
from uncertainty_core.figures.drawing.page_layout import encode_pages
from uncertainty_core.figures.storage.tables import to_csv, to_latex
from uncertainty_core.text import printable

ODD, SHOWN = "a\x1b\0\udce9\uffff$^$<&", "a\ufffd\ufffd\ufffd\ufffd$^$<&"


def blocks_saying(text):
    pixels = np.zeros((8, 8), np.float32)
    panels = [
        Panel(text, text, pixels, pixels + 1, ends=(text, text)),
        Panel("", "", pixels, np.zeros((8, 8), int), names={0: text}, strength=pixels + 1),
        Panel("", "", pixels, why_empty=text),
    ]
    lines = [Series(text, [0, 1], [0, 1], "red", tag=tag) for tag in (False, True)]
    charts = [
        Chart(text, text, text, lines, ticks={0: text}, keyed=True),
        Chart("", "", "", lines[:1], rows={0: text}),
    ]
    return [Text(text), Row(panels, 3, label=text), Charts(charts), Legend(lines[:1])]


def test_an_svg_is_xml_and_shows_each_odd_name_where_it_shows_a_plain_one():
    def count(text, shown):
        svg = ElementTree.fromstring(FigureOptions().file(blocks_saying(text), "svg"))
        return "".join(svg.itertext()).count(shown)

    assert count(ODD, SHOWN) == count("~name", "~name") == 16


@pytest.mark.filterwarnings("error")
def test_a_pdf_takes_them_on_its_page_and_in_its_comment():
    figure = FigureOptions().figure(blocks_saying(ODD))
    (page,) = pypdf.PdfReader(io.BytesIO(encode_pages([figure], 50, comment=ODD))).pages
    assert SHOWN in page.extract_text()


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_survives_xml_and_keeps_its_length(text):
    element = ElementTree.Element("text")
    element.text = printable(text)
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == element.text
    assert len(element.text) == len(text)
    assert element.text == text or not text.isprintable()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("\x1b[0m\x7f\0", "?{[}0m??"),
        ("a\r\rb\fc", "a  b c"),
        ("a---b ''c", "a-{}-{}-b '{}'c"),
        ("L∞ PGD", r"L$\infty$ PGD"),
        ("?`", r"?\textasciigrave{}"),
        ("β-cell ≤ 5 μm", r"$\beta$-cell $\leq$ 5 $\mu$m"),
    ],
)
def test_latex_has_no_control_codes_ligatures_or_bare_greek(name, expected):
    assert to_latex(pd.DataFrame({name: [name]})).decode().count(f"\n{expected} \\\\\n") == 2


def test_a_columns_name_is_no_formula_either():
    content = to_csv(pd.DataFrame({"=1+1": [-1.5], "a": ["b"]}))
    assert list(csv.reader(content.decode().splitlines())) == [["'=1+1", "a"], ["-1.5", "b"]]
