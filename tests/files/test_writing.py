import sys
import zipfile
from datetime import UTC, date, datetime, time

import polars as pl
import pytest

from hedgerow.errors import InputError, MissingExtraError
from hedgerow.files.reading import read_file
from hedgerow.files.writing import WRITERS, Outputs

NAMES = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "{=1+1}", "<b>", "01", "-1", "-1.5e-3", "http://a.b"]
TABLE = pl.DataFrame({"=name": NAMES, "weight": [-0.125 * n for n in range(1, 10)] + [None]})


def write(path, table=TABLE, inputs=()):
    with Outputs(tables=[path], inputs=inputs) as outputs:
        outputs.write(table, path)


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_reads_back_what_was_written(tmp_path, extension):
    write(path := tmp_path / f"out{extension.upper()}")
    assert read_file(path).frame.cast({"weight": pl.Float64}).equals(TABLE)
    assert list(tmp_path.iterdir()) == [path]


def test_csv_marks_formulas_as_text_and_leaves_numbers_alone(tmp_path):
    write(path := tmp_path / "out.csv")
    cells = [line.split(",") for line in path.read_text().splitlines()]
    assert [name for name, _ in cells] == [f"'{n}" for n in ["=name", *NAMES[:4]]] + NAMES[4:]
    assert cells[1][1] == "-0.125"


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    write(path := tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_an_input_is_never_written_over_under_any_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("mine")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="is an input"):
            write(tmp_path / name, inputs=[source])
    assert source.read_text() == "mine"


def test_an_output_cannot_take_the_place_of_a_state_that_is_yet_to_be_made(tmp_path):
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path / "new.csv", inputs=[tmp_path / "new.csv"])


def test_one_failed_output_leaves_all_as_they_were(tmp_path):
    (old := tmp_path / "old.csv").write_text("old")
    too_long = pl.DataFrame({"a": range(1_048_576)})

    def write_both():
        with Outputs(tables=[old, tmp_path / "new.xlsx"]) as outputs:
            outputs.write(TABLE, old)
            outputs.write(too_long, tmp_path / "new.xlsx")

    with pytest.raises(InputError, match="cannot hold"):
        write_both()
    assert old.read_text() == "old"
    assert list(tmp_path.iterdir()) == [old]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "out.csv").touch(mode=0o600)
    write(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["out.doc"], "Cannot tell a format"),
        (["nowhere/out.csv"], "no folder"),
        (["."], "not a file"),
        (["a.csv", "a.csv"], "Two outputs"),
    ],
)
def test_destinations_are_checked_before_any_work(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        Outputs(tables=[tmp_path / name for name in names]).__enter__()


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(MissingExtraError, match=r"hedgerow\[excel\]"):
        Outputs(tables=[tmp_path / "out.XLSX"]).__enter__()


def test_a_workbook_keeps_apart_the_keys_that_its_numbers_and_dates_could_not(tmp_path):
    hours = pl.Series([datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in (0, 1)])
    keys = {"time": hours.dt.convert_time_zone("Europe/Berlin"), "id": [2**60, 2**60 + 1]}
    write(path := tmp_path / "out.xlsx", pl.DataFrame(keys))
    assert read_file(path).frame.rows() == [
        ("2024-10-27 02:00:00+02:00", str(2**60)),
        ("2024-10-27 02:00:00+01:00", str(2**60 + 1)),
    ]


def test_a_workbook_keeps_times_of_day_and_early_dates(tmp_path):
    table = pl.DataFrame({"day": [date(1850, 6, 1), date(2024, 1, 2)], "at": time(9, 30), "a": 1})
    write(path := tmp_path / "out.xlsx", table)
    assert read_file(path).frame.rows() == [
        ("1850-06-01", "09:30:00", "1"),
        ("2024-01-02", "09:30:00", "1"),
    ]
    assert b'"hh:mm:ss"' in zipfile.ZipFile(path).read("xl/styles.xml")


def test_a_cell_too_long_for_a_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'remark'.*32,767"):
        write(tmp_path / "out.xlsx", pl.DataFrame({"remark": ["x" * 40_000], "a": 1}))
    assert not list(tmp_path.iterdir())
