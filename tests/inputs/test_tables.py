"""The same table, however it was saved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import workbook
from uncertainty_core.errors import capture_warnings
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.tables.numbers import read_numbers
from uncertainty_core.inputs.tables.read import parse_table

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")

NAMES = ["größe cm", "price"]


def read(content):
    content = content.encode() if isinstance(content, str) else content
    table = parse_table("t.csv", content, {name: [name] for name in NAMES})
    return read_numbers(table, [table.column(name) for name in NAMES])


@given(
    rows=st.lists(
        st.tuples(st.integers(-(10**8), 10**8), st.integers(0, 999)), min_size=1, max_size=5
    ),
    delimiter=st.sampled_from(",;\t"),
    comma=st.booleans(),
    groups=st.sampled_from(["", "usual", "\u00a0"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    title=st.sampled_from(["", "Price\r\n\r\n", "sep=;\n", "Report, May;;\n"]),
    header=st.sampled_from([NAMES, [" Größe_CM ", "PRICE"]]),
    order=st.sampled_from([1, -1]),
)
def test_any_way_of_saving_gives_the_same_numbers(
    rows, delimiter, comma, groups, encoding, title, header, order
):
    def spelt(value):
        text = f"{value:,.2f}".replace(",", "," if groups == "usual" else groups)
        text = text.translate(str.maketrans(",.", ".,")) if comma else text
        return f'"{text}"' if delimiter in text else text

    values = np.array(rows) / 100
    lines = [header, *([spelt(each) for each in row] for row in values), ["", ""]]
    text = title + "\r\n\r\n".join(delimiter.join(line[::order]) for line in lines)
    np.testing.assert_allclose(read(text.encode(encoding)), values)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("1.234;5", [1.234, 5]),
        ("1.234;0,5", [1234, 0.5]),
        ("1,234;0.5", [1234, 0.5]),
        ("−1e-3;1,5E2", [-0.001, 150]),
    ],
)
def test_the_rest_of_the_table_says_what_a_separator_means(body, expected):
    assert read(f"größe cm;price\n{body}").tolist() == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\ngröße cm,price\n1,2\n3,\n", 'row 5, column "price", is empty'),
        ("größe cm,price\n1,2\n3\n", 'row 3, column "price", is empty'),
        ("größe cm,price\nn/a,2\n", 'row 2, column "größe cm", holds "n/a", which is not a number'),
        ("größe cm,price\n1,inf\n", "not a number"),
        ("größe cm;price\n1,234;5\n", "could be 1234 or 1.234"),
        ("größe cm,price\n1,5,2\n", "row 2, has more cells"),
        ("größe cm,cost\n1,2\n", "the column price. Its header seems to be: größe cm, cost"),
        ("größe cm,price,Price\n1,2,3\n", "two columns"),
        ("größe cm,price\n", "no rows"),
        ("", "no header row"),
        ('größe cm,price,note\n1,2,"5 inch\n3,4,x\n5,6,y\n', "row 2, has a quotation mark"),
        ('größe cm,price,note\n1,2,"a\n3,4,x\n5,6,b"\n7,8,z\n', "rows down to 4"),
        pytest.param('größe cm,price\n1,"2\n' + "3,4\n" * 40_000, "row 2, cannot", id="long"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a table"),
        (b"\xd0\xcf\x11\xe0 and no more", "workbook"),
    ],
)
def test_what_cannot_be_read_is_named_by_row_and_column(text, message):
    with pytest.raises(uc.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('größe cm,price,note\n1,2,"two, short\nlines"\n3,4,\n', ""),
        ("größe cm,price\n1,2\n\ufeffgröße cm,price\n3,4\n", "row 3 of t.csv: its header again"),
        ("Prices\nin May\ngröße cm,price\n1,2\n3,4\n", "2 rows (1, 2) of t.csv: above"),
        ("größe cm,price,note\n1,2\n3,4,x\n", "fewer cells than its header in row 2"),
        ("größe cm,price\n1,2\n3,4\n".encode("cp1252"), "read as cp1252"),
    ],
)
def test_what_is_left_out_or_assumed_is_named(text, note):
    with capture_warnings() as notes:
        assert read(text).tolist() == [[1, 2], [3, 4]]
    assert [note in each for each in notes] == ([True] if note else [])


def test_a_workbook_is_read_from_the_one_sheet_that_has_the_columns():
    rows = [[], [None, "Prices"], [None, *NAMES], [None, 1.234, "0,5"], [], [None, 7, "1.234,5"]]
    with capture_warnings() as notes:
        assert read(workbook(About=[["By me"]], May=rows)).tolist() == [[1.234, 0.5], [7, 1234.5]]
    assert "1 other sheet: About" in notes[0]
    with pytest.raises(uc.InputError, match="2 sheets that could be meant: May, June"):
        read(workbook(May=rows, June=rows))
    with pytest.raises(uc.InputError, match='row 7, column "price", holds "soon"'):
        read(workbook(May=[*rows, [None, 1, "soon"]]))


def test_the_row_limit_counts_only_rows_that_are_filled(monkeypatch):
    with pytest.raises(uc.InputError, match="limit of 1,000,000 rows"):
        read("größe cm,price\n" + "1,2\n" * 1_000_100)
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    assert len(read("größe cm,price\n" + "1,2\n" * 3 + ",\n" * 50)) == 3
    for content in ("größe cm,price\n" + "1,2\n" * 4, workbook(A=[NAMES, *[[1, 2]] * 4])):
        with pytest.raises(uc.InputError, match="limit of 3 rows"):
            read(content)
