"""A workbook's errors, merged cells and stray cells, in each format."""

import io
import struct
import zipfile

import openpyxl
import pytest
import xlwt

import uncertainty_core as uc
from tests.helpers import encode
from tests.lesions.test_training import phantom, read
from tests.scans import zipped
from uncertainty_core.inputs.datasets.outlined import has_masks
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.tables.numbers import read_numbers
from uncertainty_core.inputs.tables.read import parse_table

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")


def xlsx(rows, merged=(), **cells):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    for span in merged:
        book.active.merge_cells(span)
    book.save(buffer)
    return buffer.getvalue()


def ods(*rows):
    """From each row's XML, in which a word is a cell of text."""
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = ("".join(x if x[0] == "<" else text.format(x) for x in row) for row in rows)
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f'<document><table:table table:name="A">{body}</table:table></document>',
        }
    )


def table(content):
    return parse_table("t", content, {"a": ["a"], "b": ["b"]})


def column(content):
    found = table(content)
    return [row.get("b") for _, row in found.rows({"b": found.column("b")})]


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#NAME?"])
def test_an_error_is_refused_by_its_row_where_its_column_is_used(error):
    rows = [["a", "b", "c"], ["1", "2", error], ["3", error, "4"]]
    for content in (xlsx(rows), "\n".join(map(",".join, rows)).encode()):
        with pytest.raises(uc.InputError, match="row 3: the b holds the spreadsheet error #"):
            column(content)
        with pytest.raises(uc.InputError, match='row 3, column "b", holds the spreadsheet error'):
            read_numbers(table(content), [0, 1])
    assert column(xlsx(rows[:2])) == ["2"]


def test_a_formula_is_blank_only_if_that_is_its_saved_result():
    content = xlsx([["a", "b"], [1, '=""']])
    with pytest.raises(uc.InputError, match="row 2: the b is a formula with no saved result"):
        column(content)
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = {x: archive.read(x).replace(b'"B2"', b'"B2" t="str"') for x in archive.namelist()}
    assert column(zipped(members)) == [None]


def test_a_merged_cell_counts_for_each_of_its_rows_but_not_for_another_column():
    rows = [["Title"], [None, "a", "b"], [None, 1, "x"], [None, 2], [None, 3]]
    assert column(xlsx(rows, ["A1:C1", "C2:D2", "C3:C4"])) == ["x", "x", None]
    with pytest.raises(uc.InputError, match="row 5: the b is merged"):
        column(xlsx(rows, ["B5:C5"]))


@pytest.mark.parametrize("place", ["XFD1", "A1048576", "XFD1048576"])
def test_a_stray_space_is_no_part_of_the_table(place):
    content = xlsx([["a", "b"], [1, 2]], **{place: " "})
    assert table(content).lines == [(2, ["1", "2"])]
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = {x: archive.read(x) for x in archive.namelist()}
    members["xl/sharedStrings.xml"] = "<sst><si><t>a</t></si><si><t> </t></si></sst>"
    members["xl/worksheets/sheet1.xml"] = (  # as Excel has it
        '<worksheet><sheetData><row><c r="A1" t="s"><v>0</v></c><c r="B1" t="str"><v>b</v></c>'
        f'<c r="{place}" s="0" t="s"><v>1</v></c></row></sheetData></worksheet>'
    )
    assert table(zipped(members)).header == ["a", "b"]


def test_a_stray_word_far_away_is_named():
    with pytest.raises(uc.InputError, match=r"stray cell .* column XFD and row 1000"):
        table(xlsx([["a", "b"], [1, 2]], XFD1000="x"))


def test_an_old_excel_file_has_its_errors_and_merged_cells():
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("A")
    for number, row in enumerate([["a", "b"], [1], [2.5], [True], [4]]):
        for place, value in enumerate(row):
            sheet.write(number, place, value)
    sheet.write_merge(1, 2, 1, 1, "x")
    sheet.row(4).set_cell_error(1, 0x2A)
    sheet.write(5, 0, 45000, xlwt.easyxf(num_format_str="yyyy-mm-dd"))
    book.save(buffer)
    found = table(buffer.getvalue())
    assert found.cells(0) == ["1", "2.5", "True", "4", "2023-03-15"]
    assert found.cells(1) == ["x", "x", "", "#N/A", ""]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (
            '<table:table-cell table:formula="of:=NA()" office:value-type="string" '
            'office:string-value="" calcext:value-type="error"><text:p>#N/A</text:p>'
            "</table:table-cell>",
            "error #N/A",
        ),
        (
            '<table:table-cell table:formula="of:=1/0" office:value-type="float" office:value="0">'
            "<text:p>#DIV/0!</text:p></table:table-cell>",
            "error #DIV/0!",
        ),
        ('<table:table-cell table:formula="of:=A1"/>', "no saved result"),
        ("<table:covered-table-cell/>", "merged"),
    ],
)
def test_an_open_document_hides_no_unknown_cell(cell, cause):
    stray = '<table:table-cell table:number-columns-repeated="9999"/>', " "
    rows = ["a", "b"], ["1", "x", *stray], ["2", "<table:table-cell/>"]
    assert table(ods(*rows)).lines == [(2, ["1", "x"]), (3, ["2", ""])]
    with pytest.raises(uc.InputError, match=f"row 4: the b .*{cause}"):
        column(ods(*rows, ["3", cell]))


def test_a_blank_in_a_binary_workbook_may_be_an_error():
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    def row(number, *cells):
        return record(0, struct.pack("<I13x", number)) + b"".join(
            record(6 if x else 3, struct.pack("<I4x", n) + (text(x) if x else b"\x2a"))
            for n, x in enumerate(cells)
        )

    def xlsb(last):
        rows = record(0x91) + row(0, "a", "b") + row(1, "1", last) + record(0x92)
        sheet = record(0x9C, bytes(8) + text("r") + text("A"))
        return zipped(
            {
                "xl/workbook.bin": sheet + record(0x90) + record(0x9D),
                "xl/_rels/workbook.bin.rels": '<Relationship Id="r" Target="worksheets/s.bin"/>',
                "xl/worksheets/s.bin": record(0x94, bytes(16)) + rows + record(0x82),
            }
        )

    assert column(xlsb("x")) == ["x"]
    with pytest.raises(uc.InputError, match=r"row 2: the b is blank, merged or an error"):
        column(xlsb(None))


def test_a_manifests_error_is_no_label_and_no_clean_slice_and_a_merged_mask_is_shared(tmp_path):
    pixels, spots = phantom(0)
    (tmp_path / "m.png").write_bytes(encode(spots[5]))
    for number in range(3):
        (tmp_path / f"{number}.png").write_bytes(encode(pixels[5]))
    rows = [["path", "mask", "label"], ["0.png", "#N/A", "#REF!"], ["1.png", "m.png"], ["2.png"]]
    (path := tmp_path / "scans.xlsx").write_bytes(xlsx(rows, ["B3:B4"]))
    scans, notes = read(path)
    assert [scan.outline().sum() for scan in scans] == [spots[5].sum()] * 2
    assert "row 2: the mask holds the spreadsheet error #N/A" in notes
    with pytest.raises(uc.InputError, match="row 2: the label holds"):
        read_dataset(path)
    path.write_bytes(xlsx(rows[:2]))
    assert has_masks(path)
