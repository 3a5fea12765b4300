import json
from datetime import date, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.hubs.conftest import cache_folder  # noqa: F401

DAYS = [date(2025, 1, 4) + timedelta(weeks=n) for n in range(10)]
ROUNDS, LAST = DAYS[:8], DAYS[7]
LEVELS, PLACES, HORIZONS = [0.025, 0.25, 0.5, 0.75, 0.975], ["01", "US"], [0, 1]
BIASES = {"a-good": 0.5, "b-high": 9, "c-low": -4, "hub-ensemble": 2}
TASK = ["reference_date", "target", "horizon", "location", "target_end_date"]
OURS = "hub/model-output/my-mix/{}-my-mix.csv"


def truth(day, place):
    return 100.0 + 7 * (DAYS.index(day) % 3) + 50 * PLACES.index(place)


def forecasts(model, day):
    bias = BIASES[model]
    rows = []
    for horizon in HORIZONS:
        for place in PLACES:
            end = day + timedelta(weeks=horizon)
            task, centre = (day, "cases", horizon, place, end), truth(end, place) + bias
            spread = NormalDist(centre, 3)
            rows += [(*task, "quantile", str(level), spread.inv_cdf(level)) for level in LEVELS]
            rows += [(*task, "mean", None, centre), (*task, "sample", "s1", centre)]
            up = 0.9 if model == "a-good" else 0.3
            task = (day, "trend", *task[2:])
            rows += [(*task, "pmf", "up", up), (*task, "pmf", "down", 1 - up)]
    return pl.DataFrame(rows, [*TASK, "output_type", "output_type_id", "value"], orient="row")


def model_task(target, outputs):
    values = [list(map(str, ROUNDS)), [target], HORIZONS, PLACES, list(map(str, DAYS))]
    return {
        "task_ids": {
            k: {"required": None, "optional": v} for k, v in zip(TASK, values, strict=True)
        },
        "output_type": {
            kind: {"is_required": False, "output_type_id": {"required": ids}, "value": value}
            for kind, (ids, value) in outputs.items()
        },
        "target_metadata": [
            {"target_id": target, "target_keys": {"target": target}}
            | {"is_step_ahead": True, "time_unit": "week"}
        ],
    }


@pytest.fixture
def hub(tmp_path):
    """A hub with four output types, whose model c-low submits Parquet."""
    folder = tmp_path / "hub"
    for name in ("hub-config", "target-data", "model-metadata"):
        (folder / name).mkdir(parents=True)
    count = {"type": "double", "minimum": 0}
    tasks = [
        model_task(
            "cases", {"quantile": (LEVELS, count), "mean": (None, count), "sample": (None, count)}
        ),
        model_task("trend", {"pmf": (["up", "down"], count | {"maximum": 1})}),
    ]
    rounds = [{"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": tasks}]
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": rounds}))
    for model in BIASES:
        (folder / "model-output" / model).mkdir(parents=True)
        for day in ROUNDS:
            path = folder / "model-output" / model / f"{day}-{model}.csv"
            if model == "c-low":
                forecasts(model, day).write_parquet(path.with_suffix(".parquet"))
            else:
                forecasts(model, day).write_csv(path, null_value="NA")
    oracle().write_csv(folder / "target-data/oracle-output.csv")
    return folder


def oracle():
    rows = [
        row
        for day in DAYS
        for place in PLACES
        for row in (
            (day, place, "cases", "quantile", None, truth(day, place)),
            (day, place, "cases", "mean", None, truth(day, place)),
            (day, place, "trend", "pmf", "up", 1.0),
            (day, place, "trend", "pmf", "down", 0.0),
        )
    ]
    names = ["target_end_date", "location", "target", "output_type", "output_type_id"]
    return pl.DataFrame(rows, [*names, "oracle_value"], orient="row")


@pytest.fixture
def submit(cli, hub):
    def submit(*flags, day=LAST):
        run = cli("hub", "hub", "--model-id", "my-mix", "--rule", "mlpol", *flags)
        assert run.status == 0, run.err
        return pl.read_csv(OURS.format(day), infer_schema=False).cast({"value": float}), run.err

    return submit


def edit(hub, name, change):
    path = next(hub.rglob(name))
    path.write_text(change(path.read_text()))


def test_the_submission_covers_every_task_in_the_hubs_spelling(submit):
    ours, said = submit()
    theirs = forecasts("a-good", LAST).with_columns(pl.col("output_type_id").replace("s1", "1"))
    assert ours.columns == theirs.columns
    labels = theirs.drop("value").cast(pl.String).fill_null("NA")
    assert sorted(ours.drop("value").rows()) == sorted(labels.rows())
    assert "revised values were used" in said
    pmf = ours.filter(output_type="pmf")
    assert pmf.group_by(TASK).agg(pl.sum("value"))["value"].to_list() == pytest.approx([1] * 4)
    assert pmf.filter(output_type_id="up")["value"].min() > 0.8


@pytest.mark.parametrize("horizon", HORIZONS)
def test_a_horizon_is_learnt_from_one_step_after_its_target(submit, horizon):
    outcomes = np.array([truth(day + timedelta(weeks=horizon), "US") for day in ROUNDS])
    said = outcomes[:, None] + [BIASES[model] for model in ("a-good", "b-high", "c-low")]
    run = hr.combine(said, outcomes, rule="mlpol", delay=horizon + 1)
    ours = submit()[0].filter(output_type="mean", location="US", horizon=str(horizon))
    assert ours["value"].item() == pytest.approx(run.predictions[-1])


def test_later_rounds_and_later_data_are_ignored(submit, hub):
    day = ROUNDS[4]
    before, _ = submit("--reference-date", day, day=day)
    for later in ROUNDS[5:]:
        for path in hub.glob(f"model-output/*/{later}-*"):
            path.unlink()
    oracle().filter(pl.col("target_end_date") < day).write_csv(
        hub / "target-data/oracle-output.csv"
    )
    assert submit(day=day)[0].equals(before)


def test_a_round_sees_only_the_vintages_published_by_then(submit, hub):
    final, _ = submit()
    series = series_of_cases()
    first = series.with_columns(as_of=pl.col("target_end_date").dt.offset_by("4d"))

    def with_revision(as_of):
        revised = series.with_columns(pl.col("observation") + 9, as_of=as_of)
        revised = revised.filter(pl.col("target_end_date") < as_of)
        pl.concat([first, revised]).write_parquet(hub / "target-data/time-series.parquet")
        return submit()[0]

    assert with_revision(LAST + timedelta(days=1)).equals(final)
    assert not with_revision(LAST - timedelta(days=1)).equals(final)


def configure(hub, change):
    path = hub / "hub-config/tasks.json"
    config = json.loads(path.read_text())
    change(config)
    path.write_text(json.dumps(config))


def series_of_cases():
    series = oracle().filter(output_type="mean").rename({"oracle_value": "observation"})
    return series.drop("output_type", "output_type_id")


@pytest.mark.parametrize(
    "due",
    [
        {"relative_to": "reference_date", "start": -6, "end": -3},
        {"start": "2025-01-01", "end": str(LAST - timedelta(days=3))},
    ],
)
def test_a_round_sees_nothing_published_after_its_deadline(submit, hub, due):
    configure(hub, lambda config: config["rounds"][0].update(submissions_due=due))
    first = series_of_cases().with_columns(as_of=pl.col("target_end_date").dt.offset_by("4d"))

    def with_revision(days_before):
        revised = first.filter(target_end_date=ROUNDS[-2]).with_columns(
            pl.col("observation") + 9, as_of=LAST - timedelta(days=days_before)
        )
        pl.concat([first, revised]).unique(
            ["target_end_date", "location", "as_of"], keep="last"
        ).write_parquet(hub / "target-data/time-series.parquet")
        return submit()[0]

    assert with_revision(2).equals(with_revision(-1))
    assert not with_revision(3).equals(with_revision(-1))


def test_a_day_that_ends_after_the_deadline_is_not_learnt_from(submit, hub):
    def daily(config):
        config["rounds"][0]["submissions_due"] = {"relative_to": "reference_date", "end": -3}
        for task in config["rounds"][0]["model_tasks"]:
            del task["task_ids"]["target_end_date"]
            task["task_ids"]["horizon"]["optional"] = [3, 4]
            task["target_metadata"][0]["time_unit"] = "day"

    rewrite(
        hub, lambda task: None, lambda rows: rows.drop(TASK[4]).with_columns(pl.col(TASK[2]) + 3)
    )
    configure(hub, daily)
    days = [(ROUNDS[0] + timedelta(days=n), "US", "cases", truth(DAYS[1], "US")) for n in (3, 4)]
    names = ["date", "location", "target", "observation"]
    pl.DataFrame(days, names, orient="row").write_csv(hub / "target-data/oracle-output.csv")
    ours, _ = submit("--reference-date", ROUNDS[1], day=ROUNDS[1])
    means = dict(ours.filter(output_type="mean", location="US")["horizon", "value"].rows())
    # Tuesday is over by the Wednesday when the next round closes. That Wednesday is not.
    assert means["3"] != pytest.approx(truth(DAYS[1], "US") + 5.5 / 3)
    assert means["4"] == pytest.approx(truth(DAYS[2], "US") + 5.5 / 3)


def test_a_late_snapshot_does_not_displace_the_oracle(submit, hub):
    before, _ = submit()
    late = {"as_of": DAYS[-1]}
    series_of_cases().with_columns(**late).write_csv(hub / "target-data/time-series.csv")
    assert submit()[0].equals(before)
    oracle().with_columns(**late).write_csv(hub / "target-data/oracle-output.csv")
    assert "rounds before its as_of learnt nothing" in submit()[1]


def test_an_oracle_may_go_by_round_and_horizon(submit, hub):
    before, _ = submit()
    (hub / "hub-config/target-data.json").write_text('{"date_col": "reference_date"}')
    by_round = oracle().join(pl.DataFrame({"horizon": HORIZONS}), how="cross")
    issued = pl.col("target_end_date") - pl.duration(weeks="horizon")
    by_round = by_round.with_columns(reference_date=issued).drop("target_end_date")
    by_round.write_csv(hub / "target-data/oracle-output.csv")
    assert submit()[0].equals(before)


def test_the_target_date_may_have_a_name_of_the_hubs_own(submit, hub):
    before, _ = submit()
    name = {"target_end_date": "week_ending"}
    (hub / "hub-config/target-data.json").write_text('{"date_col": "week_ending"}')
    rewrite(hub, lambda task: None, lambda rows: rows.rename(name))
    edit(hub, "tasks.json", lambda text: text.replace("target_end_date", "week_ending"))
    oracle().rename(name).write_csv(hub / "target-data/oracle-output.csv")
    assert sorted(submit()[0].rows()) == sorted(before.rename(name).rows())


def test_a_submission_has_only_the_task_ids_of_its_own_round(submit, hub):
    before, _ = submit()

    def next_season(config):
        task = model_task("cases", {"mean": (None, {"type": "double"})})
        task["task_ids"]["reference_date"]["optional"] = ["2026-01-03"]
        task["task_ids"]["age_group"] = {"required": None, "optional": ["child", "adult"]}
        config["rounds"].append(config["rounds"][0] | {"model_tasks": [task]})

    configure(hub, next_season)
    assert submit()[0].equals(before)


@pytest.mark.parametrize(
    ("classes", "samples", "declared", "dtype"),
    [
        ([1, 2], None, "auto", pl.Int32),
        ([1, 2.5], None, "auto", pl.Float64),
        ([1, 2], "character", "auto", pl.String),
        ([1, 2], "integer", "double", pl.Float64),
        (["2025-01-04", "2025-01-11"], None, "auto", pl.String),
        (["2025-01-04", "2025-01-11"], None, "Date", pl.Date),
    ],
)
def test_output_type_ids_have_the_hubs_type(submit, cli, hub, classes, samples, declared, dtype):
    def only_classes(config):
        trend = config["rounds"][0]["model_tasks"][1]
        trend["output_type"]["pmf"]["output_type_id"]["required"] = classes
        if samples:
            sample = {"output_type_id_params": {"type": samples}, "value": {"type": "double"}}
            trend["output_type"]["sample"] = sample
        config["rounds"][0]["model_tasks"] = [trend]
        config["output_type_id_datatype"] = declared

    label = pl.col("output_type_id").replace(["up", "down"], list(map(str, classes)))
    rewrite(hub, lambda task: None, lambda rows: rows.filter(target="trend").with_columns(label))
    configure(hub, only_classes)
    assert set(submit()[0]["output_type_id"]) == set(map(str, classes))
    assert (
        cli("hub", "hub", "--exclude", "my-mix", "--rule", "mlpol", "-o", "o.parquet").status == 0
    )
    assert pl.read_parquet_schema("o.parquet")["output_type_id"] == dtype


def test_a_task_id_that_is_a_number_for_only_one_target_is_text(submit, hub):
    before, _ = submit()

    def numbered(config):
        config["rounds"][0]["model_tasks"].append(model_task("wards", {}))
        config["rounds"][0]["model_tasks"][-1]["task_ids"]["location"]["optional"] = [7, 8]

    configure(hub, numbered)
    assert submit()[0].equals(before)


def test_a_round_keeps_one_file_whatever_its_format(cli, hub):
    (folder := hub / "model-output/my-mix").mkdir()
    earlier = folder / f"{LAST}-my-mix.gzip.parquet"
    forecasts("a-good", LAST).head(1).write_parquet(earlier)
    assert cli("hub", "hub", "--model-id", "my-mix", "--rule", "mlpol").status == 0
    assert list(folder.iterdir()) == [earlier]
    assert pl.read_parquet(earlier).height == 4 * (5 + 1 + 1 + 2)


def test_a_submission_without_the_samples_that_version_3_requires_is_refused(cli, hub):
    ids = {"is_required": True, "type": "character"}
    sample = {"output_type_id_params": ids, "value": {"type": "double"}}
    configure(hub, lambda c: c["rounds"][0]["model_tasks"][0]["output_type"].update(sample=sample))
    rewrite(hub, lambda task: None, lambda rows: rows.filter(pl.col("output_type") != "sample"))
    run = cli("hub", hub, "--model-id", "my-mix", "--rule", "mlpol")
    assert run.status == 2
    assert "requires cases (sample)" in run.err
    assert not [*hub.rglob("*my-mix*")]


def test_one_odd_date_between_two_models_does_not_stop_the_round(submit, hub):
    name = f"{LAST}-a-good.csv"
    edit(hub, name, lambda text: text.replace(str(DAYS[8]), str(DAYS[9])))
    ours, said = submit("--models", "a-good,b-high")
    assert f"than most: {name}" in said
    assert set(ours["target_end_date"]) == {str(LAST), str(DAYS[8])}


def test_partitioned_target_data(submit, hub):
    whole, _ = submit()
    (hub / "target-data/oracle-output.csv").unlink()
    for (target,), part in oracle().partition_by("target", as_dict=True, include_key=False).items():
        (folder := hub / f"target-data/oracle-output/target={target}").mkdir(parents=True)
        part.write_parquet(folder / "part-0.parquet")
    assert submit()[0].equals(whole)


def test_ensembles_go_by_metadata_and_else_by_name(submit, hub):
    first, said = submit()
    assert "ensembles by name, as no metadata says ensemble_of_hub_models: hub-ensemble" in said
    again, said = submit()
    assert "our own model: my-mix" in said
    assert again.equals(first)
    (hub / "model-metadata/hub-ensemble.yml").write_text("ensemble_of_hub_models: false")
    (hub / "model-metadata/b-high.yaml").write_text("ensemble_of_hub_models: true")
    by_metadata, said = submit()
    assert "by their metadata: b-high." in said
    assert by_metadata.equals(submit("--models", "a-good,c-low,hub-ensemble")[0])
    assert submit("--exclude", "c-low,hub-ensemble")[0].equals(submit("--models", "a-good")[0])


FAULTS = {
    "cannot be read": lambda text: "",
    "no column 'value'": lambda text: text.replace("value", "forecast"),
    "no number": lambda text: text + f"{LAST},cases,1,01,{DAYS[8]},mean,NA,oops\n",
    "not allowed": lambda text: text.replace(",01,", ",1,"),
    "out of range": lambda text: text.replace(",mean,NA,", ",mean,NA,-"),
    "given twice": lambda text: text + text.splitlines()[1],
    "another round": lambda text: text.replace(f"{LAST},cases", f"{ROUNDS[0]},cases"),
    "do not sum to 1": lambda text: text.replace("up,0.3", "up,0.6"),
    "another target_end_date": lambda text: text.replace(str(DAYS[8]), str(DAYS[9])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_file_is_named_and_skipped(submit, hub, fault):
    name = f"{LAST}-b-high.csv"
    edit(hub, name, FAULTS[fault])
    ours, said = submit()
    assert any(name in line and fault in line for line in said.splitlines())
    next(hub.rglob(name)).unlink()
    assert ours.equals(submit()[0])


def test_other_spellings_of_numbers_are_the_same_task(submit, hub):
    before, _ = submit()
    edit(
        hub,
        f"{LAST}-b-high.csv",
        lambda t: t.replace(",0.25,", ",0.250,").replace("s,1,", "s,1.0,"),
    )
    assert submit()[0].equals(before)


def rewrite(hub, change_task, change_rows):
    """Turn the hub into one with other tasks."""
    configure(hub, lambda config: list(map(change_task, config["rounds"][0]["model_tasks"])))
    for path in list(hub.glob("model-output/*/*")):
        path.unlink()
        if path.parent.name in BIASES:
            rows = forecasts(path.parent.name, date.fromisoformat(path.name[:10]))
            change_rows(rows).write_csv(path.with_suffix(".csv"))


@pytest.mark.parametrize("column", ["horizon", "target_end_date"])
def test_either_a_horizon_or_a_target_date_is_enough(submit, cli, hub, column):
    before, _ = submit()
    (hub / "hub-config/target-data.json").write_text('{"date_col": "target_end_date"}')
    rewrite(hub, lambda task: task["task_ids"].pop(column), lambda rows: rows.drop(column))
    assert sorted(submit()[0].rows()) == sorted(before.drop(column).rows())
    assert cli("hub", "hub", "--backtest", "--rule", "mlpol", "--exclude", "my-mix").status == 0


def test_a_target_that_is_no_step_ahead_is_not_learnt_from(submit, cli, hub):
    steps = ["horizon", "target_end_date"]

    def change_task(task):
        if "pmf" in task["output_type"]:
            task["task_ids"] |= {name: {"required": None, "optional": None} for name in steps}
            task["target_metadata"][0]["is_step_ahead"] = False

    def change_rows(rows):
        return rows.with_columns(pl.when(target="cases").then(pl.col(steps))).unique()

    rewrite(hub, change_task, change_rows)
    assert cli("hub", "hub", "--backtest", "--rule", "mlpol").status == 0
    ours, said = submit()
    assert "trend (pmf): it is not a step ahead" in said
    up = ours.filter(output_type_id="up").select("horizon", "value")
    assert up.rows() == [("NA", pytest.approx(0.5))] * 2


def test_the_first_round_is_the_mean_of_the_models(submit):
    ours, _ = submit("--reference-date", ROUNDS[0], day=ROUNDS[0])
    mean = ours.filter(output_type="mean", location="01", horizon="0")["value"].item()
    assert mean == pytest.approx(100 + (0.5 + 9 - 4) / 3)


def test_a_file_saved_on_windows_is_sound(submit, hub):
    before, _ = submit()
    path = next(hub.rglob(f"{LAST}-b-high.csv"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert submit()[0].equals(before)


def test_whole_numbers_and_parquet_where_the_hub_asks_for_them(cli, hub):
    edit(hub, "tasks.json", lambda text: text.replace('"double", "minimum": 0}', '"integer"}'))
    (hub / "hub-config/admin.json").write_text('{"file_format": ["parquet"]}')
    assert cli("hub", "hub", "--model-id", "my-mix", "--rule", "mlpol").status == 0
    ours = pl.read_parquet(OURS.format(LAST).replace(".csv", ".parquet"))
    assert ours.dtypes[:5] == [pl.Date, pl.String, pl.Int32, pl.String, pl.Date]
    assert (ours.filter(target="cases")["value"] % 1 == 0).all()


def test_the_backtest_scores_by_horizon(cli, hub):
    run = cli("hub", "hub", "--backtest", "--rule", "mlpol", "--scores", "scores.parquet")
    assert run.status == 0
    assert "WIS" in run.err
    scores = pl.read_parquet("scores.parquet").filter(output_type="quantile")
    assert scores["horizon"].unique(maintain_order=True).to_list() == ["0", "1", "all"]
    for name, bias in (("hub-ensemble", 2), ("median", 0.5)):
        # The interval score's own formula: widths, plus penalties that these biases never incur.
        quantile = NormalDist(bias, 3).inv_cdf
        widths = sum(a / 2 * (quantile(1 - a / 2) - quantile(a / 2)) for a in (0.05, 0.5))
        row = scores.row(
            by_predicate=(pl.col("name") == name) & (pl.col("horizon") == "1"), named=True
        )
        assert row["weighted_interval_score"] == pytest.approx((bias / 2 + widths) / 2.5)
        assert (row["forecasts"], row["coverage_50"]) == (16, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("hub",), "--model-id"),
        ((".", "--backtest"), "not a hubverse hub"),
        (("hub", "--model-id", "../up"), "team and a model"),
        (("hub", "--model-id", "my-mix+"), "team and a model"),
        (("hub", "--model-id", "my-mix", "--reference-date", "2030-01-05"), "2025-02-22"),
        (("hub", "--model-id", "my-mix", "--models", "a-god"), "no model 'a-god'"),
        (("hub", "--rule", "mlpol", "-o", f"hub/model-output/a-good/{LAST}-a-good.csv"), "input"),
    ],
)
def test_a_mistake_is_one_message(cli, hub, arguments, message):
    run = cli("hub", *arguments)
    assert run.status == 2
    assert message in run.err
    assert not (hub / "model-output/my-mix").exists()


def test_a_real_hub(cli, shared):
    folder = shared / "files" / "metrocast"
    run = cli("hub", folder, "--rule", "mlpol", "-o", "out.csv")
    assert run.status == 0
    assert "Skipped" not in run.err
    ours = pl.read_csv("out.csv")
    theirs = pl.read_csv(sorted(folder.glob("model-output/epiENGAGE-baseline/*"))[-1])
    labels = [name for name in ours.columns if name != "value"]
    assert sorted(ours.select(labels).rows()) == sorted(theirs.select(labels).rows())


def test_a_failed_submission_leaves_no_folder(cli, hub):
    run = cli("hub", hub, "--model-id", "my-mix", "--rule", "mlpol", "--scores", "no/s.csv")
    assert run.status == 2
    assert not (hub / "model-output/my-mix").exists()


def test_a_submission_is_replaced_only_if_it_can_be_made_again(cli, hub, submit):
    assert "(replaced)" not in submit()[1]
    assert "my-mix.csv (replaced)" in submit()[1]
    theirs = hub / f"model-output/a-good/{LAST}-a-good.csv"
    edit(hub, theirs.name, lambda text: text.replace(",mean,", ",cdf,"))
    before = theirs.read_bytes()
    run = cli("hub", hub, "--model-id", "a-good", "--rule", "mlpol")
    assert run.status == 2
    assert "cdf rows" in run.err
    assert theirs.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"round_id": "reference_date"', '"round_id": "origin"'),
        ('"round_id": "reference_date"', '"round_id": [1]'),
        ('{"target": "cases"}', '{"aim": "cases"}'),
        ('"minimum": 0', '"minimum": "none"'),
    ],
)
def test_a_configuration_at_odds_with_itself_is_a_mistake(cli, hub, old, new):
    path = hub / "hub-config/tasks.json"
    path.write_text(path.read_text().replace(old, new))
    assert "does not follow version 2 or later" in cli("hub", hub, "--backtest").err
