"""The same forecasts in the layouts that people have, from Python and from the command."""

import inspect
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.errors import InputError
from hedgerow.tables.options import Options
from tests.tables.samples import combine

ROWS = "2024-01-01,10,20,11\n2024-01-02,12,19,12\n2024-01-03,11,21,13\n"
CLEAN = "time,a,b,outcome\n" + ROWS
ACROSS = "2024-01-01,2024-01-02,2024-01-03"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="in.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def combined(frame, **options):
    return list(combine(frame, **options).table["combined"])


@pytest.fixture(scope="module")
def expected():
    return combined(pl.read_csv(CLEAN.encode()))


@pytest.mark.parametrize(
    "text",
    [
        f"time,{ACROSS}\na,10,12,11\nb,20,19,21\noutcome,11,12,13\n",
        f",{ACROSS},Total\na,10,12,11,33\nb,20,19,21,60\noutcome,11,12,13,36\n",
        "series,who,2021,2022,2023\nx,b,20,19,21\nx,outcome,11,12,13\nx,a,10,12,11\nx,a,10,,\n",
        f"series,who,{ACROSS}\nx,a,10,12,11\n,b,20,19,21\n,outcome,11,12,13\n",
        ",2023,,2024\nwho,Q3,Q4,Q3\na,10,12,11\nb,20,19,21\noutcome,11,12,13\n",
        ",2023,,2024,\nwho,Aug,Sept.,Aug,Total\na,10,12,11,33\nb,20,19,21,60\noutcome,11,12,13,36\n",
        "a,b,outcome\n10,20,11\n12,19,12\n11,21,13\n33,60,36\n",
        CLEAN + "Yhteensä,33,60,36\n",
        CLEAN.removesuffix(",13\n"),
        CLEAN.removeprefix("time"),
        ",a,b,outcome\n1,10,20,11\n5,12,19,12\n8,11,21,13\n",
    ],
)
def test_a_layout_gives_what_the_clean_table_gives(text, expected):
    assert combined(saved(text)) == expected


def test_an_empty_key_whose_experts_come_again_is_a_series_of_its_own(expected):
    block = "{0},a,10,12,11\n{0},b,20,19,21\n{0},outcome,11,12,13\n"
    text = f"series,who,{ACROSS}\n" + block.format("x") + block.format("")
    assert combined(saved(text)) == expected * 2


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("who,first,second\na,1,2\nsold,1,3\n", "'sold' names a row"),
        ("series,time,a,sold\nx,1,2,3\n,2,2,3\ny,1,2,4\n,2,2,5\n", "merged down"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"),
        ("SQLite format 3\0", "name it with --state"),
    ],
)
def test_a_file_that_is_not_read_is_told_why(text, why):
    with pytest.raises(InputError, match=why):
        combine(saved(text), outcome="sold")


def test_outcomes_may_be_yes_and_no_unless_others_are_figures():
    text = "a,b,outcome\n0.2,0.6,{}\n0.3,0.9,{}\n0.5,0.1,\n"
    assert combined(saved(text.format("Yes", "no"))) == combined(saved(text.format(1, 0)))
    with pytest.raises(InputError, match="'no', which is not a number"):
        combine(saved(text.format(7, "no")))


def test_a_last_row_that_only_resembles_a_total_is_kept():
    assert len(combined(saved("a,b,outcome\n0,0,0\n5,6,7\n0,0,0\n5,6,7\n"))) == 4


def test_a_short_last_row_is_refused_unless_the_outcome_is_last():
    with pytest.raises(InputError, match="which are missing"):
        combine(saved("time,outcome,a,b\n1,5,6,7\n2,5,7\n"))


def test_outcomes_may_have_dates_across_the_header_too(expected):
    forecasts = saved(f"series,model,{ACROSS}\nx,a,10,12,11\nx,b,20,19,21\n")
    assert (
        combined(forecasts, outcomes=saved(f"series,{ACROSS}\nx,11,12,13\n", "y.csv")) == expected
    )


def test_pandas_columns_of_two_levels_and_a_saved_index(expected):
    frame = pd.read_csv(saved(CLEAN), index_col="time")
    levels = pd.MultiIndex.from_tuples([("f", "a"), ("f", "b"), ("outcome", "")])
    assert combined(frame.set_axis(levels, axis=1)) == expected
    frame.set_axis(levels, axis=1).to_parquet("in.parquet")
    assert combined("in.parquet") == expected
    assert combined(frame.set_axis(pd.to_datetime(frame.index)).T) == expected
    frame.set_axis([1, 5, 8]).to_parquet("in.parquet")
    assert combined("in.parquet") == expected


def test_a_path_names_the_experts(expected, capsys):
    table = pl.read_csv(CLEAN.encode())
    for name in "ab":
        for at, part in enumerate(table.select("time", "outcome", forecast=name).iter_slices(2)):
            saved(part.write_csv(), f"runs [1]/{name}/{at}-{name}.csv")
    for pattern in ("runs [1]/{expert}/*.csv", "**/*-{expert}.csv", "*/{expert}/*-{expert}.csv"):
        result = combine(pattern)
        assert list(result.table["combined"]) == expected
        assert list(result.standings["expert"]) == ["a", "b"]
    assert main(["combine", "*/{expert}/*.csv", "-o", "runs [1]/a/0-a.csv"]) == 2
    assert "is an input" in capsys.readouterr().err
    with pytest.raises(InputError, match="No file matches"):
        combine("walks/{expert}.csv")


def test_the_command_shows_quantiles_side_by_side(capsys):
    text = "time,expert,0.1,0.9,outcome\n1,a,8,15,\n1,b,10,21,\n"
    assert main(["combine", saved(text), "--rule", "mean", "--pending"]) == 0
    assert capsys.readouterr().out == "time,combined_0.1,combined_0.9,outcome\n1,9.0,18.0,\n"


def test_the_manuals_gallery(capsys):
    page = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    for name, text in re.findall(r'```csv title="(.+)"\n([^`]+)', page):
        saved(text, name)
    firsts = []
    for command in re.findall(r"(?m)^(?:\$ )?hedgerow (.+?)(?: -o out.csv)?$", page):
        assert main([*shlex.split(command), "--rule", "mlpol", "-o", "-"]) == 0, command
        firsts.append(pl.read_csv(capsys.readouterr().out.encode())[0].select("^combined.*$")[0, 0])
    away = (1 / 4 + 1 / 2.9 / (1 / 2.5 + 1 / 3.8 + 1 / 2.9)) / 2
    assert firsts == pytest.approx([15, 15, 9, away, 10, 2.3, 0.5, 15, 1005.25])


def test_dollars_settle_their_thousands():
    assert combined(saved('a,b,outcome\n"$1,457","$1,489","$1,410"\n')) == [1473]


@pytest.mark.parametrize("row", ["12%,14%,13", "12,14,13%", "12%,14,13%"])
def test_percentages_are_not_scored_against_plain_numbers(row):
    with pytest.raises(InputError, match="percentages"):
        combine(saved(f"a,b,outcome\n{row}\n"))


@pytest.mark.parametrize("outcome", ["0.05", "1", "5%"])
def test_percentages_may_stand_beside_shares_and_events(outcome):
    assert combined(saved(f"a,b,outcome\n2%,4%,{outcome}\n")) == pytest.approx([0.03])


def test_percentages_may_be_the_chances_of_numbered_classes():
    result = combine(saved("time,a_7,a_9,outcome\n1,30%,70%,9\n"), columns="{expert}_{category}")
    assert result.table.row(0) == pytest.approx(("1", 0.3, 0.7, "9"))


def test_the_outcomes_one_column_of_dates_joins_the_targets():
    frame = pl.read_csv(CLEAN.encode()).with_columns(target_time="time")
    frame = frame.with_columns(time=pl.col("time").str.to_date().dt.offset_by("-1d"))
    outcomes = frame.select(day="target_time", sold="outcome").reverse()
    result = combine(frame.drop("outcome"), outcomes=outcomes)
    assert list(result.table["combined"]) == combined(frame)
    assert list(result.table["sold"]) == [11, 12, 13]
    assert "'day' to the forecasts' 'target_time'" in result.notes[0]


@pytest.mark.parametrize("rounded", [98.61234283447266, 98.61234])
def test_an_outcome_rounded_to_32_bits_is_the_same_outcome(rounded):
    frame = pl.DataFrame({"time": 1, "expert": ["a", "b"], "forecast": 1})
    assert list(
        combine(frame.with_columns(outcome=pl.Series([rounded, 98.612345]))).table["outcome"]
    ) == [98.612345]
    with pytest.raises(InputError, match="two values"):
        combine(frame.with_columns(outcome=pl.Series([rounded, 98.6124])))


def test_every_option_is_in_the_signature_and_its_help():
    for option in fields(Options):
        assert option.name in inspect.signature(hr.combine_table).parameters
        assert f"  {option.name}: " in hr.combine_table.__doc__


@pytest.mark.parametrize("function", [hr.combine_table, hr.compare])
def test_a_misspelt_option_names_the_nearest(function):
    with pytest.raises(TypeError, match="Did you mean 'target_time'"):
        function(saved(CLEAN), taget_time="time")


#: Per layout: its options, and the file of each day. The last has no outcome.
DAYS = {
    "quantiles": (
        {"experts": ["a", "b"]},
        "time,a_q10,a_q90,b_q10,b_q90,c_q10,c_q90,outcome",
        ["1,8,15,10,21,0,9,11", "2,7,15,11,25,0,9,12", "3,8,14,10,23,0,9,"],
    ),
    "levels in a long table": (
        {"expert": "who"},
        "time,who,0.1,0.9,outcome",
        ["1,a,8,15,9\n1,b,10,21,9", "2,a,7,15,\n2,b,11,25,"],
    ),
    "odds": (
        {"columns": "{expert}{category}", "odds": True},
        "time,AxH,AxD,AxA,ByH,ByD,ByA,outcome",
        ["1,2,4,4,5,2.5,2.5,H\n2,2,4,4,5,2.5,2.5,A", "3,2,4,4,3,3,3,D", "4,2,4,4,5,2.5,2.5,"],
    ),
    "quarters": (
        {"time": ["year", "quarter"], "keep": "note"},
        "year,quarter,note,a,b,outcome",
        ["2023,4,x,2,3,2.1", "2024,1,y,2,4,2.2", "2024,2,z,2,3,"],
    ),
    "hours": (
        {"time": ["date", "hour"], "round": "1d"},
        "date,hour,a,b,outcome",
        ["2024-01-01,1,2,3,2\n2024-01-01,24,2,4,2.5", "2024-01-02,2,2,5,\n2024-01-02,24,1,5,"],
    ),
    "a log": (
        {"round": "1w"},
        "time,expert,forecast,outcome",
        [
            "2025-01-06,a,9,11\n2025-01-07,b,20,11\n2025-01-08,a,10,11",
            "2025-01-13,a,7,13\n2025-01-14,a,12,13",
            "2025-01-20,b,20,\n2025-01-22,a,12,",
        ],
    ),
}


@pytest.mark.parametrize("repeats_options", [False, True])
@pytest.mark.parametrize("layout", DAYS)
def test_daily_runs_read_a_layout_as_a_backtest_does(layout, repeats_options):
    options, header, days = DAYS[layout]
    tables = [
        combine(
            saved(f"{header}\n{day}\n"),
            state="s.db",
            **options if repeats_options or not at else {},
        ).table
        for at, day in enumerate(days)
    ]
    assert_frame_equal(
        pl.concat(tables), combine(saved("\n".join([header, *days])), **options).table
    )


def test_a_state_takes_dates_across_the_header_and_outcomes_by_their_parts(expected):
    across = {"state": "s.db", "expert": "model"}
    combine(saved("model,2024-01-01,2024-01-02\na,10,12\nb,20,19\noutcome,11,12\n"), **across)
    assert combined(saved("model,2024-01-03\na,11\nb,21\n"), **across) == expected[2:]
    parts = {"state": "parts.db", "time": "year,month", "outcome": "sold"}
    combine(saved("year,month,a,b,sold\n2023,12,10,20,\n"), **parts)
    combine(None, outcomes=saved("year,month,sold\n2023,12,11\n"), state="parts.db")
    assert combined(saved("year,month,a,b\n2024,1,12,19\n"), state="parts.db") == expected[1:2]


def test_a_state_takes_outcomes_whose_dates_have_another_name(expected):
    header, options = "time,target_time,a,b\n", {"state": "s.db", "outcome": "sold"}
    combine(saved(header + "2024-01-01,2024-01-02,10,20\n"), **options)
    truth = saved("day,sold\n2024-01-02,11\n", "y.csv")
    later = saved(header + "2024-01-03,2024-01-04,12,19\n")
    assert combined(later, outcomes=truth, state="s.db") == expected[1:2]


def test_a_state_takes_nixtlas_forecasts_as_they_are(expected):
    combine(saved("unique_id,cutoff,ds,a,b,y\nx,0,1,10,20,11\n"), state="s.db")
    table = combine(saved("unique_id,ds,a,b\nx,2,12,19\n"), state="s.db").table
    assert table["cutoff", "combined"].rows() == [("1", expected[1])]
