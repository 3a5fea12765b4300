"""A later run finds its table where the first one did, whatever kind of file it brings."""

from pathlib import Path

import pytest

import hedgerow as hr

STATE = "--state", "s.db"


def book(**sheets):
    with pytest.importorskip("xlsxwriter").Workbook("book.xlsx") as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return "book.xlsx"


def day(time, a):
    return [["time", "a", "b", "outcome"], [time, a, a + 2]]


def draft(time):
    return [["time", "a", "c", "outcome"], [time, 100, 200]]


def sold(time, outcome):
    return [["time", "outcome"], [time, outcome]]


def test_the_sheet(cli):
    def issued(*arguments):
        return cli("combine", *arguments, *STATE, "--pending").out.splitlines()[1:]

    first = book(Draft=draft(1), Final=day(1, 1))
    assert issued(first, "--sheet", "Final", "--rule", "mean") == ["1,2.0,"]
    assert issued(book(Draft=draft(2), Final=day(2, 2))) == ["2,3.0,"]
    Path("plain.csv").write_text("time,a,b,outcome\n3,3,5,\n")
    assert issued("plain.csv") == ["3,4.0,"]
    assert issued(book(Export=day(4, 4))) == ["4,5.0,"]
    assert issued(book(Notes=[["x"]], Sold=sold(4, 5)), "--sheet", "Sold") == []
    run = hr.combine_table(book(Draft=draft(5), Final=day(5, 5)), state="s.db")
    assert run.table["combined"].item() == 6
    renamed = book(Draft=draft(6), Last=day(6, 6))
    assert "no sheet 'Final', which earlier runs read" in cli("combine", renamed, *STATE).err
    assert issued(renamed, "--sheet", "Last") == ["6,7.0,"]
    assert issued(book(Final=draft(7), Last=day(7, 7))) == ["7,8.0,"]


def test_several_sheets_and_that_of_the_outcomes(cli):
    def sheets(time):
        rows = (
            [["time", "series", "a"], [time, "north", 1]],
            [["time", "series", "a"], [time, "south", 2]],
        )
        outcomes = [["time", "series", "outcome"], [time - 1, "north", time], [time, "south", None]]
        return book(Plan=sold(time - 1, 99), North=rows[0], South=rows[1], Sold=outcomes)

    flags = "--sheet", "North", "--sheet", "South", "--outcomes-sheet", "Sold", "--rule", "mean"
    Path("first.csv").write_text("time,series,a,outcome\n1,north,1,\n")
    assert cli("combine", "first.csv", "--rule", "mean", *STATE).status == 0
    assert cli("combine", sheets(2), *flags, *STATE).status == 0
    assert "Issued 2 rounds, and took in 1 outcome" in cli("combine", sheets(3), *STATE).err
    Path("plain.csv").write_text("time,series,a,outcome\n4,north,1,\n")
    run = cli("combine", "plain.csv", *STATE)
    assert "Issued 1 round" in run.err
    assert "repeat" not in run.err
    assert "took in 1 outcome" in cli("combine", "--outcomes", sheets(4), *STATE).err
    history = hr.combine_table(outcomes=sheets(5), state="s.db").history.table
    assert history.filter(series="north")["outcome"].to_list() == [2, 3, 4, 5]


def test_the_encoding(tmp_path):
    path, state = tmp_path / "today.csv", tmp_path / "s.db"
    for time, encoding in enumerate(["cp1250", "cp1250", "utf-8", "utf-8-sig", "utf-16", "cp1250"]):
        path.write_text(f"time,series,a,outcome\n{time},Łódź,1,\n", encoding)
        run = hr.combine_table(path, state=state, rule="mean", encoding=None if time else encoding)
    assert run.history.table["series"].to_list() == ["Łódź"] * 6
