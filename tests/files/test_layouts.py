"""The same forecasts in the layouts that people have, from Python and from the command."""

import inspect
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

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
        "a,b,outcome\n10,20,11\n12,19,12\n11,21,13\n33,60,36\n",
        CLEAN + "Yhteensä,33,60,36\n",
        CLEAN.removesuffix(",13\n"),
        CLEAN.removeprefix("time"),
        ",a,b,outcome\n1,10,20,11\n5,12,19,12\n8,11,21,13\n",
    ],
)
def test_a_layout_gives_what_the_clean_table_gives(text, expected):
    assert combined(saved(text)) == expected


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
    for command in re.findall(r"```sh\nhedgerow (.+)", page):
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
