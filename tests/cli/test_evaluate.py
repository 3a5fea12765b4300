import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.tables.samples import combine, ragged, wide

FLAGS = ["--metrics", "wape,mase", "--by", "series", "--last", "4", "--seasonality", "2"]


def measured(cli, *arguments):
    run = cli("evaluate", *arguments, "-o", "-")
    assert run.status == 0, run.err
    return pl.read_csv(io.StringIO(run.out))


def test_files_and_a_state_give_what_python_does(cli):
    frame, options = ragged().with_columns(price=pl.col("item") + 1), {"row_weight": "price"}
    expected = combine(frame, **options).evaluate(["wape", "mase"], "series", 4, seasonality=2)
    frame.write_csv("all.csv")
    assert_frame_equal(
        measured(cli, "all.csv", "--rule", "mlpol", "--row-weight", "price", *FLAGS), expected
    )

    combine(frame.filter(pl.col("time") < 12), state="state.db", **options)
    run = combine(frame.filter(pl.col("time") >= 12), state="state.db")
    assert_frame_equal(run.evaluate(["wape", "mase"], "series", 4, seasonality=2), expected)
    assert_frame_equal(measured(cli, "--state", "state.db", *FLAGS), expected)
    assert "takes no files" in cli("evaluate", "all.csv", "--state", "state.db").err


def test_a_services_keys_do_not_split_its_series(cli):
    frame = wide().with_columns(price=pl.col("time") + 1)
    with hr.Combiner.open("service.db", rule="mlpol") as combiner:
        for row in frame.to_dicts():
            combiner.predict({name: row[name] for name in "cab"}, key=row["time"])
            combiner.update(row["outcome"], key=row["time"], row_weight=row["price"])
    table = measured(cli, "--state", "service.db", "--last", "5")
    assert_frame_equal(
        table, combine(frame, row_weight="price").evaluate(last=5), check_row_order=False
    )


def test_a_history_is_read_as_any_other_file(cli, tmp_path):
    (tmp_path / "past.csv").write_text("Series;Time;Outcome\n07;2;3,5\n07;1;1\n07;3;2\n")
    (tmp_path / "now.csv").write_text("series,time,a,outcome\n07,4,5,4\n07,5,5,8\n")
    table = measured(cli, "now.csv", "--rule", "mlpol", "--history", "past.csv")
    assert table["mase"].to_list() == pytest.approx([1] * 4)
    assert cli("evaluate", "now.csv", "--history", "past.csv", "-o", "past.csv").status == 2


def test_the_screen_shows_like_with_like_and_what_was_left_out(cli, tmp_path):
    (tmp_path / "few.csv").write_text("a,b,outcome\n1,,2\n5,3,2\n")
    screen = cli("evaluate", "few.csv", "--rule", "mean", "--metrics", "mae,mase").err
    assert "b 1 1 (combined, on those) 1 2 Note: mase and rmsse leave out 2" in " ".join(
        screen.split()
    )
