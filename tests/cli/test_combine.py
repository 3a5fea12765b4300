import io
import os
import shlex
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.cli.demo import DEMO_FILE
from hedgerow.files.reading import read_file
from hedgerow.rules import RULES

FLAGS = ("--time", "week", "--series", "store", "--outcome", "sales", "--rule", "mlpol")


@pytest.fixture
def sales(tmp_path):
    """Two stores over 20 weeks, in sales.csv. The last week has no outcome yet."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(500, 2500, 40).round()
    table = pl.DataFrame(
        {
            "week": [date(2024, 1, 1) + timedelta(weeks=n // 2) for n in range(40)],
            "store": ["01", "1"] * 20,
            "arima": (truth + rng.normal(0, 90, 40)).round(2),
            "gbm": (truth + rng.normal(0, 20, 40)).round(2),
            "sales": [*truth[:-2], None, None],
        }
    )
    table.write_csv(tmp_path / "sales.csv")
    return table


def printed(run):
    assert run.status == 0, run.err
    return pl.read_csv(io.StringIO(run.out), schema_overrides={"store": pl.String})


def expected(sales, rule="mlpol"):
    result = hr.combine_table(sales, time="week", series="store", outcome="sales", rule=rule)
    return result.table["combined"].to_list()


def test_the_command_agrees_with_the_library_and_keeps_keys(cli, sales):
    table = printed(cli("combine", "sales.csv", *FLAGS, "-o", "-"))
    assert table["combined"].to_list() == expected(sales)
    assert table["store"].unique().sort().to_list() == ["01", "1"]


def test_a_german_spreadsheet_export_gives_the_same_result(cli, sales, tmp_path):
    def german(value, form):
        return "#NV" if value is None else format(value, form).translate({44: ".", 46: ","})

    lines = [
        f"{week:%d.%m.%Y};{store};{german(a, ',.2f')};{german(b, ',.2f')};{german(y, ',.0f')}"
        for week, store, a, b, y in sales.reverse().rows()
    ]
    text = "\r\n".join(["Umsätze;;;;", ";;;;", "Week ;STORE;arima;gbm;Sales", *lines])
    (tmp_path / "de.txt").write_bytes(text.encode("cp1252"))
    table = printed(cli("combine", "de.txt", *FLAGS, "-o", "-"))
    assert table["combined"].to_list() == expected(sales)


def test_standard_input_several_files_and_separate_outcomes(cli, sales, tmp_path):
    forecasts = sales.drop("sales")
    forecasts[:11].write_parquet(tmp_path / "old.parquet")
    sales.select("week", "store", "sales").write_excel(tmp_path / "sales.xlsx")
    rest = forecasts[11:].write_csv().encode()
    run = cli(
        "combine", "old.parquet", "-", "--outcomes", "sales.xlsx", *FLAGS, "-o", "-", stdin=rest
    )
    assert printed(run)["combined"].to_list() == expected(sales)


def test_outputs_follow_their_extensions(cli, sales, tmp_path):
    outputs = ("-o", "out.xlsx", "--weights", "w.parquet", "--scores", "s.jsonl")
    run = cli("combine", "sales.csv", *FLAGS, *outputs)
    assert (run.status, run.out) == (0, "")
    assert read_file(tmp_path / "out.xlsx").frame["combined"].to_list() == pytest.approx(
        expected(sales)
    )
    assert pl.read_parquet("w.parquet")["weight"].sum() == pytest.approx(40)
    assert {"arima", "gbm", "mean"} < set(pl.read_ndjson("s.jsonl")["name"])


def test_pending_gives_only_the_rows_without_outcomes(cli, sales):
    table = printed(cli("combine", "sales.csv", *FLAGS, "--pending"))
    assert table["week"].to_list() == ["2024-05-13"] * 2


def test_parameters_reach_the_rule(cli, sales):
    flags = (*FLAGS[:-1], "growing-markov-hedge", "--param", "alpha=0.3")
    rule = hr.rules.GrowingMarkovHedge(alpha=0.3)
    table = printed(cli("combine", "sales.csv", *flags, "-o", "-"))
    assert table["combined"].to_list() == expected(sales, rule)
    assert table["combined"].to_list() != expected(sales, "growing-markov-hedge")


@pytest.mark.parametrize("codes", [["-999"], ["-1,-999"], ["tbd", "--missing", "-999"]])
def test_missing_codes(cli, codes):
    table = b"a,b,outcome\n10,-999,1\n"
    run = cli("combine", "-", "--rule", "mlpol", "-o", "-", "--missing", *codes, stdin=table)
    assert run.out.splitlines()[1].startswith("10.0,")


def test_the_summary_gives_the_certificate_as_a_share(cli):
    # We issue 15 and lose 16, and `a` loses 1. The certificate is 3 x 15, or 45 times its loss.
    run = cli("combine", "-", stdin=b"a,b,outcome\n10,20,11\n")
    assert "never more than 4,500% behind a." in run.err


def test_the_summary_fits_a_screen_and_names_stay_text(cli, sales):
    table = sales.rename({"gbm": "[/red]:smile:\x1b[2J"}).write_csv().encode()
    run = cli("combine", "-", *FLAGS, stdin=table)
    for words in ("week", "the mean", "the median", "best expert: [/red]:smile:", "Waiting"):
        assert words in run.err
    assert "\x1b" not in run.err
    assert len(run.err.splitlines()) <= 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name a file"),
        (("nothing.csv",), "nothing.csv: No such file"),
        ((".",), "It is a folder"),
        (("sales.csv", "--tmie", "week"), "--tmie"),
        (("sales.csv", "--time", "wek"), "wek"),
        (("sales.csv", "--rule", "magic"), "no rule 'magic'"),
        (("sales.csv", "--param", "alpha"), "NAME=VALUE"),
        (("sales.csv", "--threads", "0"), "--threads"),
        (("sales.csv", "--missing", "-99,9"), "one code or two"),
        (("sales.csv", "--quantile", "0.9", "--loss", "log"), "--quantile"),
        (("sales.csv", *FLAGS, "--weights", "sales.csv"), "is an input"),
        (("-", "--outcomes", "-"), "only once"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(cli, sales, tmp_path, arguments, message):
    run = cli("combine", *arguments, "-o", "out.csv")
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert len(run.err.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_a_run_out_of_memory_leaves_no_file(cli, sales, tmp_path, monkeypatch):
    def stop(*_):
        raise MemoryError

    monkeypatch.setattr("hedgerow.cli.summary.summarise", stop)
    assert cli("combine", "sales.csv", *FLAGS, "-o", "out.csv").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_a_closed_pipe_ends_the_command_quietly():
    command = [sys.executable, "-m", "hedgerow", "demo", "--data", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_rules_can_be_listed_in_an_ascii_locale():
    command = [sys.executable, "-m", "hedgerow", "rules"]
    run = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (run.returncode, run.stderr) == (0, b"")


def test_no_color_is_honoured_on_a_terminal(cli, sales, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    yellow = "\x1b[33m"
    assert yellow in cli("combine", "sales.csv", *FLAGS).err
    monkeypatch.setenv("NO_COLOR", "1")
    assert yellow not in cli("combine", "sales.csv", *FLAGS).err


def test_help_imports_neither_numba_nor_polars():
    script = (
        "import sys; from hedgerow.cli import main; main(['--help']); main(['combine', '--help']);"
        "sys.exit('numba' in sys.modules or 'polars' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0
    assert "--target-time" in run.stdout


def test_rules_lists_every_rule(cli):
    assert set(RULES) <= set(cli("rules").out.splitlines())
    assert cli("rules", "MLPol").out.count("Guarantee") == 1
    assert cli("rules", "magic").status == 2


def test_the_demo_shows_models_that_join(cli):
    run = cli("demo", "-o", "-")
    assert "Keeling" in run.err
    assert printed(run)["combined"].null_count() == 0
    assert printed(run)["combined-lo-80"][-1] < printed(run)["combined-hi-80"][-1]
    assert "the 80% interval covered" in run.err
    for model in pl.read_csv(DEMO_FILE, infer_schema=False).select("month", "^model_.*$")[:, 1:]:
        first_row = model.is_not_null().arg_true()[0]
        assert printed(run)["month"][first_row] == f"{model.name[-4:]}-01"


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("electricity_load_france/experts.csv", "--outcomes electricity_load_france/targets.csv"),
        ("electricity_prices/BE.parquet --time timestamp --outcome 'Real price'", "--round 1d"),
        ("solar_flares/SF.FC.C1.csv --time VALID_DATE --outcome rlz.C1", "--missing -0.01"),
        (
            "covidhub/model_output.parquet --time reference_date --target-time target_end_date "
            "--expert model_id --forecast value --level output_type_id --series target,location",
            "--outcomes covidhub/time-series.parquet",
        ),
    ],
    ids=["load", "prices", "flares", "covid"],
)
def test_published_files_say_what_they_need(cli, shared, monkeypatch, command, remedy):
    monkeypatch.chdir(shared / "files")
    arguments = ("combine", *shlex.split(command), "--rule", "mlpol")
    refused = cli(*arguments)
    assert refused.status == 2
    assert remedy.split()[0] in refused.err
    assert "How the combination did" in cli(*arguments, *remedy.split()).err


def test_points_in_a_file_with_semicolons_may_group_thousands(cli):
    def run(text, *flags):
        return cli("combine", "-", "--rule", "mlpol", "-o", "-", *flags, stdin=text)

    text = b"a;b;outcome\n1.200;1.400;1.350\n"
    assert "--decimal" in run(text).err
    assert run(text, "--decimal", ",").out.endswith("1300.0,1350.0\n")
    for settled in (text.replace(b";", b","), text.replace(b"1.200", b"1.2")):
        assert run(settled).out.endswith(",1.35\n")
