import gzip
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from hedgerow.errors import InputError
from hedgerow.files import limits
from hedgerow.files.reading import read_file, stack
from hedgerow.tables.cells.numbers import shared_decimal_mark
from hedgerow.tables.cells.times import parse_times

HEADER = "day,store,naïve,gbm,sales\n"
BODY = """\
2024-01-01,01,10.5,-2.25,11
2024-01-01,1,,3.5,12
2024-01-02,Köln,12.5,4.75,13
2024-01-03,Besançon,13.5,5.5,
"""
CLEAN = HEADER + BODY
TABLE = pl.read_csv(CLEAN.encode(), infer_schema=False)

RESAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": TABLE.write_csv(quote_style="always"),
    "spaces before quotes": TABLE.write_csv(quote_style="always").replace(",", ", "),
    "title": "Sales, by store\n\n" + CLEAN,
    "title with commas above semicolons": "Sales, by store, 2024\n" + CLEAN.replace(",", ";"),
    "title with a quote": 'Sales of 5" disks\n' + CLEAN,
    "export details": "Exported,2025-01-10\nBy,Ann\n" + CLEAN,
    "groups above the header": "Keys,Keys,Models,Models,\n" + CLEAN,
    "units below the header": HEADER + ",,kg,kg,kg\n" + BODY,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "starts at B3": ",,,,,\n,,,,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "blank rows": HEADER + "\n  \n,,,,\n" + BODY + "\n,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no last line end": CLEAN.removesuffix("\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "total and footnote": CLEAN + "Total,,36.5,11.5,36\n\nSource: head office\n",
    "footnotes with commas": CLEAN
    + "Source: ERP, 2024\n1) Some figures, maybe all, were revised, twice, or more, since\n",
    "notes": CLEAN
    + "\nNotes:\n(1) Less VAT, and duty\n© 2024 Acme, Inc.\nMade 2024-03-01, 10:00\n",
    "comments": "# by: x, y, z, u, v, w\n"
    + CLEAN.replace("2024-01-02", "# moved, 2024\n2024-01-02"),
    "merged cells": "day,store,Models,,sales\n,,naïve,gbm,\n" + BODY,
    "pandas' two levels": ",,f,f,y\n,,naïve,gbm,sales\nday,store,,,\n" + BODY,
    "repeated header": CLEAN.replace("2024-01-02", HEADER + "2024-01-02"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"table [{at}].csv" for at in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return stack([read_file(path, **options) for path in paths]).frame

    return read


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_gives_the_clean_table(read, form):
    assert read(RESAVED[form]).to_dicts() == TABLE.to_dicts()


def test_what_was_skipped_is_reported(read):
    notes = []
    read("Sales\n" + HEADER + ",,kg,kg,kg\n" + BODY + "Total,,1,2,3\n", notify=notes.append)
    assert [note.rpartition(": ")[2] for note in notes] == [
        "'Sales'",
        "'kg, kg, kg'",
        "'Total, 1, 2, 3'",
    ]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ('a,b\n"1,5",2\n', {"a": ["1,5"], "b": ["2"]}),
        ("load\n1,5\n2\n", {"load": ["1,5", "2"]}),
        ('Title\n\nload\n1\n""\n3\n', {"load": ["1", None, "3"]}),
        ("sep=,\nload\n1\n2\n", {"load": ["1", "2"]}),
        ("# From: the grid\n# By: Ann\nload\n1\n2\n", {"load": ["1", "2"]}),
        ('size\n1\n2"', {"size": ["1", '2"']}),
        ("load\nNA\n1\n2\n", {"load": ["NA", "1", "2"]}),
        ("a,b\nNA,NA\n1,2\n", {"a": ["NA", "1"], "b": ["NA", "2"]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": ["0", "1"], "a": ["5", "6"]}),
        ("0,1\n5,6\n", {"0": ["5"], "1": ["6"]}),
        ("year,84,411\n2020,5,\n", {"year": ["2020"], "84": ["5"], "411": [None]}),
        ("match,won\nx,home\ny,away\n", {"match": ["x", "y"], "won": ["home", "away"]}),
        ("who,said\ngbm,1\nmean,2\n", {"who": ["gbm", "mean"], "said": ["1", "2"]}),
        ("a,b\n1,2\noops,\n", {"a": ["1"], "b": ["2"]}),
        ("# a,b\n1,2\n", {"# a": ["1"], "b": ["2"]}),
        ("#,b\n#1,2\n#N/A,\n", {"#": ["#1", "#N/A"], "b": ["2", None]}),
        ("k,a\nx,1\nMay be revised.\n", {"k": ["x"], "a": ["1"]}),
        ("k,a\nx,1\nNew York,NA\n", {"k": ["x", "New York"], "a": ["1", "NA"]}),
        (
            ",A,,B,,\nt,q10,q50,q10,q90,y\n1,2,3,4,5,6\n",
            {
                "t": ["1"],
                "A_q10": ["2"],
                "A_q50": ["3"],
                "B_q10": ["4"],
                "B_q90": ["5"],
                "y": ["6"],
            },
        ),
        (
            "t,A,A,B,B\n,0.1,0.9,0.1,0.9\n1,2,3,4,5\n",
            {"t": ["1"], "A_q0.1": ["2"], "A_q0.9": ["3"], "B_q0.1": ["4"], "B_q0.9": ["5"]},
        ),
        ("a,b\n", {"a": [], "b": []}),
        ('{"a": "NaN", "b": NaN}\n{"a": "x", "b": 1}', {"a": ["NaN", "x"], "b": [None, 1]}),
        (
            '"a";"b";"c"\n1\u00a0234,5;2\u00a0345,5;3,5\n',
            {"a": ["1\u00a0234,5"], "b": ["2\u00a0345,5"], "c": ["3,5"]},
        ),
    ],
)
def test_small_tables_keep_their_rows(read, text, columns):
    assert read(text).to_dict(as_series=False) == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1.5,2.5\n3.5,4.5\n", "Add a row of column names"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        ("a,b\n1,2\n3,12,5\n", "'3, 12, 5' has more cells"),
        ("a,b\n" + "1,2\n" * 500 + "3,12,5\n", "'3, 12, 5' has more cells"),
        ("a,b\n" + "1,2\n" * 500 + '3,"4\n5,6\n', "Line 502 has a quote"),
        (b"PAR1 cut short", "damaged"),
        (gzip.compress(CLEAN.encode())[:30], "damaged"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        ('{"a": 1}\n{"a": ', "damaged"),
        ("P\nt,a,y\n1,2,3\n2,2,3\n\nG\nt,a,y\n1,5,6\n", "second table"),
        ("t,a\n1,2\n2,2\n\nday,a,b,c,y\n" + "1,5,6,7,8\n" * 9, "second table"),
        ("t,a,,t,b\n1,2,,1,3\n", "two tables side by side"),
    ],
    ids=range(13),
)
def test_a_faulty_file_is_named_with_its_fault(read, content, message):
    with pytest.raises(InputError, match=rf"table \[0\].csv.*{message}"):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_what_excel_saves_needs_no_encoding(read, encoding):
    mark = "\ufeff" * (encoding == "utf-16-be")
    assert read((mark + CLEAN).encode(encoding)).equals(TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Ærø", "5 €", "Šibenik"])
def test_one_accent_at_the_end_of_a_long_file_is_read(read, encoding, name):
    text = "sold,store\n" + "1234.5678,Leeds\n" * 20_000 + f"1,{name}"
    assert read(text.encode(encoding))["store"][-1] == name


def test_bytes_of_no_usual_encoding_are_refused(read):
    with pytest.raises(InputError, match="--encoding"):
        read("a,b\nŤažký,1\n".encode("cp1250"))


def test_the_encoding_can_be_named(read):
    assert read("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"][0] == "Łódź"
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN, encoding="klingon")


def test_several_files_are_stacked_by_column_name(read):
    table = read("Day,a\n1,5\n", "b;day\n6;2\n")
    assert table.to_dict(as_series=False) == {"Day": ["1", "2"], "a": ["5", None], "b": [None, "6"]}


def test_a_workbook_gives_its_cells_exactly(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet("About").write("A1", "Nothing here")
        sheet = book.add_worksheet("Data")
        sheet.write("B1", "Forecasts")
        sheet.write_row("B3", ["day", "store", "gbm", "tiny"])
        sheet.write_row("B4", [date(2024, 4, 3), "01", 1 / 3, 1.25e-12])
        sheet.write_row("B6", [date(2024, 4, 4), 1, 1.234])
        sheet.write_formula("E6", "=NA()", None, "#N/A")
    assert read_file(tmp_path / "book.xlsx").frame.to_dict(as_series=False) == {
        "day": ["2024-04-03", "2024-04-04"],
        "store": ["01", "1"],
        "gbm": [1 / 3, 1.234],
        "tiny": [1.25e-12, None],
    }
    with pytest.raises(InputError, match="About, Data"):
        read_file(tmp_path / "book.xlsx", sheet="Nope")


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="limit"):
        read_file(tmp_path / "book.xlsx")


def test_input_past_a_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="larger than the limit"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 10_000))
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="the limit is 10 cells"):
        read(CLEAN)


def test_the_decimal_mark_is_settled_across_tables(read):
    assert shared_decimal_mark([read("a;b\n1.234,5;3\n"), read("y\n1.234\n")]) == ","
    assert shared_decimal_mark([read(CLEAN)]) is None
    with pytest.raises(InputError, match="--decimal"):
        shared_decimal_mark([read("a;b\n987;1\n1.012;2\n")])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Title, short\nday,a,b,y\n1,5,6,7\n\n2,5,7\n3,5,6,\n", 5),
        ("day,a,b,y\n1,5,6,7\n2,5,7", 3),
        ("day,a,b,y\n1,5,7\n", 2),
        ("day,a,b,y,\n1,5,6,7,\n2,5,7,\n3,5,6,7,\n", 3),
        ("day,a,y,note\n1,5,6,ok\n2,7,late\n", 3),
        ("day,a,y,note\n1,5,6,ok\n2,7,\n", 3),
        ('shop,a,y\n"x\ny",1,2\n"Lee, Ann",3\n', 4),
    ],
)
def test_a_row_that_may_lack_a_cell_in_its_middle_is_refused(read, text, line):
    with pytest.raises(InputError, match=f"Line {line}, .* which are missing"):
        read(text)


def test_a_row_may_leave_out_last_cells_that_its_values_could_not_fill(read):
    table = read("day,a,y,note\n2024-01-01,5,6,ok\n2024-01-02,7,8\n2024-01-03\n2024-01-04,1,2,\n")
    assert table.rows()[1:3] == [("2024-01-02", "7", "8", None), ("2024-01-03", None, None, None)]


@pytest.mark.parametrize("extension", ["xls", "xlsb", "ods"])
def test_other_workbooks(extension):
    """xlwt, pyxlsbwriter and odfpy wrote these, with a title and a blank row above the table."""
    table = read_file(Path(__file__).with_name("workbooks") / f"sales.{extension}").frame
    assert table.with_columns(parse_times(table["at"])).to_dict(as_series=False) == {
        "day": ["2024-04-03", "2024-04-04"],
        "at": [datetime(2024, 4, 3, 9, 30), datetime(2024, 4, 4)],
        "store": ["01", "Köln"],
        "gbm": [1 / 3, 1.234],
        "sold": ["12", None],
    }


@pytest.mark.parametrize(
    ("days", "shown"),
    [
        ([45000 + 23 / 24, 45001 - 1e-7], ["2023-03-15 23:00:00", "2023-03-16 00:00:00"]),
        ([1 / 24, 23 / 24, 1], ["01:00:00", "23:00:00", "24:00:00"]),
    ],
)
def test_a_sheets_times_are_read_as_it_shows_them(tmp_path, days, shown):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["when", "a"])
        sheet.write_column(1, 0, days, workbook.add_format({"num_format": "hh:mm"}))
        sheet.write_column(1, 1, days)
    assert read_file(tmp_path / "t.xlsx").frame["when"].to_list() == shown


def test_a_workbook_that_lost_its_middle_is_a_mistake(tmp_path):
    path = tmp_path / "t.xlsx"
    TABLE.write_excel(path)
    path.write_bytes(path.read_bytes()[:500] + path.read_bytes()[900:])
    with pytest.raises(InputError, match="Cannot read"):
        read_file(path)


def test_a_header_that_polars_takes_for_a_pattern_is_a_mistake(tmp_path):
    (tmp_path / "t.csv").write_text("a,^b$\n1,2\n")
    with pytest.raises(InputError, match="Rename it"):
        read_file(tmp_path / "t.csv")


def test_one_of_several_like_sheets_is_not_taken_for_the_whole(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        TABLE.drop("gbm").write_excel(workbook, "2023")
        TABLE.write_excel(workbook, "2024")
        pl.DataFrame({"model": ["gbm"], "by": ["Ann"]}).write_excel(workbook, "Who")
    with pytest.raises(InputError, match=r"'2023', '2024' have like columns.*--sheet"):
        read_file(path)
    assert read_file(path, sheet="2024").frame.columns == TABLE.columns
