"""The same table, however it was saved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from uncertainty_core.inputs.numbers import read_numbers
from uncertainty_core.inputs.tables import parse_table

NAMES = ["größe cm", "price"]


def read(content):
    content = content.encode() if isinstance(content, str) else content
    table = parse_table("t.csv", content, {name: [name] for name in NAMES})
    return read_numbers(table, [table.place(name) for name in NAMES])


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
    ],
)
def test_what_cannot_be_read_is_named_by_row_and_column(text, message):
    with pytest.raises(uc.InputError, match=message):
        read(text)
