import json
import os
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.tables.samples import ragged, shuffled

# A Connect client repeats the settings that its server was started with.
pytestmark = [pytest.mark.spark, pytest.mark.filterwarnings("ignore:Failed to set spark")]
FRAMES = ("table", "pending", "weights", "scores", "standings", "adjustments")
#: Connect comes last, since it leaves PySpark's functions working for a client.
SETUPS = {
    "local": {"spark.master": "local[1]"},
    "cluster": {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.cores.max": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
    },
    "connect": {"spark.remote": "local[1]", "spark.connect.grpc.binding.address": "127.0.0.1"},
}
OWN_SETUP = json.loads(os.environ.get("HEDGEROW_TEST_SPARK", "{}"))


@pytest.fixture(scope="module", params=["own"] if OWN_SETUP else SETUPS)
def spark(request, tmp_path_factory):
    """Each of `SETUPS` in turn, or else the settings in HEDGEROW_TEST_SPARK, as JSON."""
    sql = pytest.importorskip("pyspark.sql", reason="needs the spark extra")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
        patch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "Europe/Paris",
            "spark.hedgerow.batchSize": "150",
            **(OWN_SETUP or SETUPS[request.param]),
        }
        local = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        settings = settings if "spark.remote" in OWN_SETUP else local | settings
        session = sql.SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture
def setting(spark):
    before, changed = spark.conf.getAll, set()

    def change(name, value):
        changed.add(name)
        spark.conf.set(name, value)

    yield change
    for name in changed:
        spark.conf.unset(name)
        if name in before:
            spark.conf.set(name, before[name])


def distributed(spark, frame):
    return spark.createDataFrame(shuffled(frame).to_arrow()).repartition(2)


def collected(frame):
    return pl.from_arrow(frame.toArrow())


def assert_as_local(spark, frame, parts=("table",), outcomes=None, **options):
    local = hr.combine_table(frame, outcomes=outcomes, **options)
    beside = None if outcomes is None else distributed(spark, outcomes)
    result = hr.combine_table(distributed(spark, frame), outcomes=beside, **options)
    for part in parts:
        expected = getattr(local, part)
        expected = expected.with_columns(pl.selectors.datetime().dt.convert_time_zone("UTC"))
        assert_frame_equal(
            collected(getattr(result, part)),
            expected,
            check_row_order=False,
            rel_tol=1e-11,
            abs_tol=1e-11,
        )
    return result


def regions(count=3):
    """Ragged series in regions of three each."""
    return pl.concat(
        ragged(seed).with_columns(pl.col("series") + str(seed), region=pl.lit(f"r{seed}"))
        for seed in range(count)
    )


def stores(count=6, weeks=12):
    """A wide table, in which the better expert differs from store to store."""
    random = np.random.default_rng(0)
    store, week = np.divmod(np.arange(count * weeks), weeks)
    sold = random.normal(50, 10, len(week))
    noise = {"a": 1 + store, "b": count - store}
    experts = {name: sold + random.normal(0, scale) for name, scale in noise.items()}
    return pl.DataFrame({"series": store, "time": week, **experts, "outcome": sold})


def test_the_session_is_of_the_kind_that_it_is_named_for(spark, request):
    kind = request.node.callspec.params["spark"]
    if kind == "own":
        pytest.skip("any kind will do")
    assert ("connect" in type(spark).__module__) == (kind == "connect")
    if kind == "cluster":
        executors = spark.sparkContext._jsc.sc().getExecutorIds()
        assert executors.size() == 2


def test_every_frame_of_a_rule_that_splits_by_series_is_the_local_one(spark):
    assert_as_local(spark, regions(), FRAMES, rule="growing-markov-hedge", keep="region")


def test_every_frame_of_auto_is_the_local_one_pool_by_pool(spark):
    assert_as_local(spark, regions(), FRAMES, pool="region")


def test_auto_keeps_its_one_pool_together(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    together, apart = (hr.combine_table(stores(), pool=pool).table for pool in (None, "series"))
    assert not together.equals(apart)
    assert_as_local(spark, stores())


def test_small_series_share_batches_and_notes_reach_the_driver(spark):
    result = assert_as_local(spark, stores(count=50), rule="mlpol")
    [(note, batches)] = result.notes.collect()
    assert note == "Outcomes were taken as known 1 round after their forecast."
    assert batches == 50 * 12 * 2 / 150


def test_quantiles_when_batches_differ_in_levels_and_experts(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    quantiles = (
        stores()
        .unpivot(["a", "b"], index=["series", "time", "outcome"], value_name="forecast")
        .join(pl.DataFrame({"level": [0.1, 0.5, 0.9]}), how="cross")
        .with_columns(pl.col("forecast") + 8 * (pl.col("level") - 0.5))
        .remove((pl.col("series") == 0) & (pl.col("level") == 0.9))
        .remove((pl.col("series") == 1) & (pl.col("variable") == "b"))
    )
    assert_as_local(spark, quantiles, ("table", "scores"), rule="mlpol", expert="variable")


def test_classes_when_a_batch_lacks_one(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    random = np.random.default_rng(0)
    rows = [
        (league, week, expert, name, chance, outcome)
        for league, names in {"cup": ["home", "away"], "north": ["home", "draw", "away"]}.items()
        for week, outcome in enumerate(random.choice(names, 8).tolist())
        for expert in "ab"
        for name, chance in zip(names, random.dirichlet([3] * len(names)), strict=True)
    ]
    names = ["series", "time", "expert", "category", "forecast", "outcome"]
    frame = pl.DataFrame(rows, schema=names, orient="row")
    assert_as_local(spark, frame, ("table", "scores"), rule="mlpol")


def test_nixtla_intervals(spark):
    frame = stores().select(
        "a",
        "b",
        *(
            (pl.col(m) + d).alias(f"{m}-{end}-80")
            for m in "ab"
            for end, d in (("lo", -4), ("hi", 4))
        ),
        unique_id="series",
        cutoff="time",
        ds=pl.col("time") + 1,
        y="outcome",
    )
    assert_as_local(spark, frame, ("table", "weights", "scores"), rule="mlpol", intervals=[80])


def test_outcomes_reach_every_batch_that_needs_them(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    frame = stores().join(pl.DataFrame({"horizon": [1, 2]}), how="cross")
    frame = frame.with_columns(pl.col("a") + pl.col("horizon")).drop("outcome")
    first = stores().select("series", "time", "outcome", as_of=pl.col("time") + 1)
    revised = first.with_columns(pl.col("outcome") + 5, pl.col("as_of") + 3)
    outcomes = pl.concat([first, revised]).with_columns(pl.col("series").replace(2, 99))
    options = {"series": ["series", "horizon"], "delay": "horizon", "rule": "mlpol"}
    result = assert_as_local(spark, frame, ("table", "scores"), outcomes, **options)
    assert "Rows of outcomes whose series has no forecast: 24." in collected(result.notes)["note"]


def test_forecasts_and_outcomes_cut_from_one_frame(spark):
    frame = distributed(spark, stores())
    result = hr.combine_table(frame.drop("outcome"), outcomes=frame.drop("a", "b"), pool="series")
    local = hr.combine_table(stores(), pool="series")
    assert_frame_equal(collected(result.table), local.table, check_row_order=False)


def test_a_batch_with_no_forecast_and_an_ignored_expert_that_most_lack(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    expert = pl.when(pl.col("series") == "west").then(pl.lit("lone")).otherwise("expert")
    frame = ragged().with_columns(expert=expert).unique(["series", "time", "item", "expert"])
    assert_as_local(spark, frame, ("table", "weights", "scores"), rule="mlpol", ignore="lone")


def test_days_follow_the_session_time_zone_and_names_stay_names(spark):
    start = datetime(2024, 3, 29, tzinfo=UTC)
    hours = pl.Series([start + timedelta(hours=n) for n in range(96)] * 2)
    frame = stores(2, 96).with_columns(time=hours.dt.convert_time_zone("Europe/Paris"))
    frame = frame.rename({"a": "model.a", "series": "the `zone`", "outcome": "price.eur"})
    options = {"series": "the `zone`", "outcome": "price.eur", "round": "1d", "rule": "mlpol"}
    assert_as_local(spark, frame, ("table", "pending"), **options)


def test_a_time_zone_that_only_java_knows_is_refused_if_it_matters(spark, setting):
    frame = distributed(spark, stores())
    setting("spark.sql.session.timeZone", "GMT+8")
    assert hr.combine_table(frame, rule="mlpol").table.count() == 72
    with pytest.raises(hr.InputError, match=r"timeZone is 'GMT\+8'"):
        hr.combine_table(frame.withColumn("time", frame.time.cast("timestamp")), delay=1)


def test_large_arrow_types(spark, setting):
    if spark.version.startswith("4.0.") or "connect" in type(spark).__module__:
        pytest.skip("here Spark's driver and workers disagree on these types")
    setting("spark.sql.execution.arrow.useLargeVarTypes", "true")
    assert_as_local(spark, stores(), ("weights",), rule="mlpol")


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_a_key_that_is_text_in_one_table_and_a_number_in_the_other(spark, setting, ansi):
    setting("spark.sql.ansi.enabled", ansi)
    setting("spark.hedgerow.batchSize", "10")
    text = pl.col("series").cast(pl.String).replace({"1": "01", "2": "total", "3": "3.0"})
    forecasts, outcomes = stores().drop("outcome"), stores().drop("a", "b")
    assert_as_local(spark, forecasts, outcomes=outcomes.with_columns(text), rule="mlpol")
    assert_as_local(spark, forecasts.with_columns(text), outcomes=outcomes, rule="mlpol")


def test_an_expert_that_joins_the_source_later_stays_out_of_a_chosen_few(spark, tmp_path):
    long = stores().unpivot(["a", "b"], index=["series", "time", "outcome"], value_name="forecast")
    distributed(spark, long).write.saveAsTable("said", path=str(tmp_path / "said"))
    options = {"expert": "variable", "experts": ["a", "b"], "rule": "mlpol"}
    result = hr.combine_table(spark.table("said"), **options)
    late = long.filter(variable="a").with_columns(variable=pl.lit("late"))
    distributed(spark, late).write.insertInto("said")
    assert set(collected(result.weights)["expert"]) == {"a", "b"}


def test_a_rule_of_ones_own_travels_to_the_workers(spark):
    class Loyal(hr.rules.WeightRule):
        lead = hr.rules.PerExpert()

        def weigh(self, present, weights):
            for i in range(len(present)):
                weights[i] = max(self.lead[i], 0.0)

        def update(self, present, regrets):
            for i in range(len(present)):
                self.lead[i] += regrets[i]

    assert_as_local(spark, stores(), rule=Loyal())


def test_a_pool_too_large_for_a_worker_asks_for_pools(spark, setting):
    setting("spark.hedgerow.largestPool", "100")
    frame = distributed(spark, stores())
    with pytest.raises(hr.InputError, match=r"one pool has 144 forecasts.*pool="):
        hr.combine_table(frame)
    assert hr.combine_table(frame, pool="series").table.columns[-2:] == ["combined", "outcome"]


def test_mistakes_that_the_driver_can_see_are_refused_at_once(spark):
    frame = distributed(spark, stores())
    forecasts, outcomes = frame.drop("outcome"), frame.drop("a", "b")
    strangers = outcomes.withColumn("series", outcomes.series + 100)
    mistakes = {
        "have no order": (frame.drop("time"), {}),
        "Which column holds the outcomes": (forecasts, {}),
        "one machine": (frame, {"state": "state.db"}),
        "streaming": (spark.readStream.format("rate").load(), {}),
        "no rows": (frame.limit(0), {}),
        "by position": (forecasts, {"outcomes": outcomes.drop("time")}),
        "Spark frame too": (forecasts, {"outcomes": stores()}),
        "no 'series' in common": (forecasts, {"outcomes": strangers}),
        "no 'c' for shadow": (frame, {"shadow": "c"}),
        "percentages": (frame, {"intervals": [0.8]}),
        "lies in one pool": (frame.withColumn("pool", frame.time % 2), {}),
    }
    for message, (table, options) in mistakes.items():
        with pytest.raises(hr.InputError, match=message):
            hr.combine_table(table, **options)


def test_a_bad_row_fails_the_action_with_the_local_message(spark):
    from pyspark.errors import PythonException

    frame = pl.concat([stores(), stores().head(1).with_columns(a=1.0)])
    with pytest.raises(PythonException, match="Expert 'a' has two forecasts for series 0, time 0"):
        hr.combine_table(distributed(spark, frame), rule="mlpol").table.collect()


def test_the_guide(spark):
    guide = (Path(__file__).parents[2] / "docs" / "spark.md").read_text()
    example, namespace = re.search(r"```py\n(.*?)```", guide, re.DOTALL)[1], {"session": spark}
    exec(example.replace("SparkSession.builder.getOrCreate()", "session"), namespace)
    assert namespace["result"].pending.count() == 100


def weeks():
    start = datetime(2024, 1, 1).date()
    rows = [
        (s, start + timedelta(7 * t), e, 1.0 + t, 2.0) for s in "xy" for t in range(4) for e in "ab"
    ]
    return pl.DataFrame(rows, ["series", "time", "expert", "forecast", "outcome"], orient="row")


def last_as(name, value):
    last = (pl.col("time") == pl.col("time").max()) & (pl.col(name) == pl.col(name).max())
    return pl.when(last).then(pl.lit(value, pl.String)).otherwise(name).alias(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (last_as("expert", "B "), "'B ', 'b', which look alike"),
        (last_as("series", "Y."), "'Y.', 'y', which look alike"),
        (last_as("series", None), "'series' is empty"),
        (pl.col("time").dt.offset_by("3w").alias("due"), "'due' holds dates that come after"),
        (pl.col("time").dt.offset_by("3w").cast(str).alias("due"), "'due' holds dates"),
    ],
)
def test_what_only_the_whole_table_shows_is_refused_as_it_is_locally(spark, change, message):
    table = weeks().with_columns(change)
    for frame in (table, distributed(spark, table)):
        with pytest.raises(hr.InputError, match=message):
            hr.combine_table(frame, rule="mean")


def test_a_context_of_later_dates_is_refused_as_it_is_locally(spark):
    table = weeks().with_columns(due=pl.col("time").dt.offset_by("3w"), price=1.0)
    for frame in (table, distributed(spark, table)):
        with pytest.raises(hr.InputError, match="'due' holds dates that come after"):
            hr.combine_table(frame, rule="mean", context="due", row_weight="price")


def test_names_that_stand_side_by_side_are_different(spark):
    table = weeks().with_columns(
        pl.col("expert").replace("b", "A"), pl.col("series").replace("y", None), note=pl.lit("ok")
    )
    assert_as_local(spark, table, rule="mean")


def test_meaning_in_headers(spark):
    parts, frame = ("table", "weights"), stores(2)
    levels = {f"{name}_q{q}": pl.col(name) + q / 10 for name in "ab" for q in (10, 90)}
    assert_as_local(spark, frame.with_columns(**levels).drop("a", "b"), parts, rule="mlpol")
    odds = frame.select("series", "time", outcome=pl.lit("H"), aH=1.5, aA=3.0, bH=2.0, bA=2.0)
    assert_as_local(spark, odds, parts, rule="mlpol", columns="{expert}{category:H|A}", odds=True)


@pytest.mark.parametrize("apart", [False, True])
def test_a_horizon_is_found_although_each_has_a_batch_of_its_own(spark, setting, apart):
    setting("spark.hedgerow.batchSize", "10")
    one = stores(1, 30)
    table = pl.concat([one, one.with_columns(pl.col("series") + 1, pl.col("time") - 2)])
    frame, outcomes = distributed(spark, table), None
    if apart:
        frame, outcomes = frame.drop("outcome"), frame.select("series", "time", "outcome")
    with pytest.raises(hr.InputError, match="come again later"):
        hr.combine_table(frame, outcomes=outcomes, rule="mean")


def test_the_hours_of_a_day_stay_together_as_series(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    noon, hour = pl.datetime(2024, 1, pl.col("time") + 1, 12), pl.col("series") % 24
    table = stores(48, 8).select(
        *("a", "b", "outcome"),
        zone=pl.col("series") // 24,
        hour=hour,
        time=noon,
        target_time=noon + pl.duration(hours=12 + hour),
    )
    options = {"series": ["zone", "hour"], "rule": "mlpol"}
    local = hr.combine_table(table, **options).table
    alone = hr.combine_table(table.filter(hour=3), **options).table
    assert not local.filter(hour=3).equals(alone)
    frame = distributed(spark, table.cast({pl.Datetime: pl.String}))
    combined = collected(hr.combine_table(frame, **options).table).sort("zone", "hour", "time")
    assert combined["combined"].equals(local.sort("zone", "hour", "time")["combined"])


def test_the_hour_that_comes_twice_is_not_told_by_order(spark):
    table = stores(1, 2).with_columns(time=pl.lit("2024-10-27 02:00"))
    result = hr.combine_table(distributed(spark, table), rule="mean", time_zone="Europe/Berlin")
    with pytest.raises(Exception, match="rows have no order"):
        result.table.collect()


def test_loose_times_are_read_as_locally_or_refused(spark):
    days = pl.duration(weeks="time", days=pl.col("expert").replace_strict({"a": 0, "b": 2}))
    log = stores(2).unpivot(["a", "b"], index=["series", "time", "outcome"], variable_name="expert")
    log = log.rename({"value": "forecast"}).with_columns(time=pl.date(2024, 1, 1) + days)
    assert_as_local(spark, log, rule="mlpol", round="1w", latest=True)
    for options, why in (({"round": "1w"}, "latest=True"), ({}, "would not be combined")):
        with pytest.raises(Exception, match=why):
            hr.combine_table(distributed(spark, log), rule="mlpol", **options).table.collect()


@pytest.mark.parametrize("collation", ["UTF8_LCASE", "UNICODE_CI_AI"])
def test_collated_keys_are_read_as_written_and_join_back(spark, setting, collation):
    setting("spark.hedgerow.batchSize", "10")
    table = weeks().with_columns(pl.col("series").replace("y", "X"), region=pl.lit("north"))
    frame = distributed(spark, table)
    keys = ("series", "expert", "region")
    frame = frame.withColumns({key: frame[key].cast(f"string collate {collation}") for key in keys})
    outcomes = distributed(spark, table["series", "time", "outcome"].unique())
    options = {"pool": "region", "keep": "region", "experts": ["a", "b"]}
    result = hr.combine_table(frame.drop("outcome"), outcomes=outcomes, **options).table
    local = hr.combine_table(table, **options).table
    assert_frame_equal(collected(result), local, check_row_order=False)
    assert result.join(frame, ["region", "time"]).count() == 8 * 4


def test_columns_of_types_that_only_spark_has_may_lie_unused(spark):
    odd = {
        "months": "make_ym_interval(1, 2)",
        "days": "make_dt_interval(1, 2)",
        "both": "make_interval(0, 1, 0, 2)",
        "json": "parse_json('{}')",
        "nested": "array(named_struct('wait', make_ym_interval(1)))",
        "lookup": "map('a', 1)",
        "nothing": "NULL",
    }
    extra = [f"{value} AS `{name}`" for name, value in odd.items()]
    for table, options in ((weeks(), {}), (stores(2), {"ignore": list(odd)})):
        frame = distributed(spark, table).selectExpr("*", *extra)
        outcomes = frame.select("series", "time", "outcome", *odd)
        result = hr.combine_table(
            frame.drop("outcome"), outcomes=outcomes, outcome="outcome", **options
        )
        assert_frame_equal(
            collected(result.table), hr.combine_table(table).table, check_row_order=False
        )


def test_a_cluster_may_refuse_to_show_its_settings(spark, monkeypatch):
    from pyspark.errors import AnalysisException

    get = type(spark.conf).get

    def refuse(conf, name="all", *default):
        if name != "all" and "hedgerow" not in name:  # PySpark reads some of its own.
            return get(conf, name, *default)
        raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {name} is not available.")

    frame = distributed(spark, weeks().cast({"time": pl.Datetime(time_zone="UTC")}))
    monkeypatch.setattr(type(spark.conf), "get", refuse)
    monkeypatch.setattr(type(spark.conf), "getAll", property(refuse))
    assert hr.combine_table(frame, delay=1).table.count() == 8


def test_evaluate_adds_up_the_batches(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    table = (
        stores()
        .remove((pl.col("series") == 0) & (pl.col("time") > 9))
        .with_columns(
            time=pl.date(2024, 1, pl.col("time") + 1),
            region=pl.col("series") % 2,
            a=pl.when(pl.col("time") != 10).then("a"),
            outcome=pl.col("outcome") * (pl.col("series") != 1),
        )
    )
    frames = table, distributed(spark, table)
    local, result = (hr.combine_table(each, rule="mlpol", keep="region") for each in frames)
    for options in (
        {"by": "region", "last": "4d"},
        {"last": 3, "history": table[:40], "seasonality": 2},
    ):
        expected = local.evaluate(**options)
        assert_frame_equal(collected(result.evaluate(**options)), expected, check_row_order=False)


def promotions():
    """Two regions of three stores, where `b` is absent at times and `new` is the best."""
    random = np.random.default_rng(1)
    return stores(weeks=20).with_columns(
        b=pl.when(pl.col("time") % 7 != 3).then("b"),
        new=pl.col("outcome") + 0.1,
        region=pl.col("series") // 3,
        promo=random.choice(["none", "leaflet"], 120),
        price=random.choice([0.0, 1.0, 2.5, 30.0], 120),
    )


def test_intervals_and_contexts_keep_a_pool_together_under_any_rule(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    options = {"rule": "mean", "pool": "region", "ignore": ["price", "new"]}
    assert_as_local(
        spark, promotions(), ("table", "scores"), intervals=[50, 80], keep="promo", **options
    )
    assert_as_local(spark, promotions(), ("weights", "adjustments"), context="promo", **options)


def test_row_weights_shadows_and_a_least_number_of_experts(spark, setting):
    setting("spark.hedgerow.batchSize", "10")
    alone = pl.when(pl.col("series") != 0).then(pl.col("a", "b")).name.keep()
    table = promotions().drop("region", "promo").with_columns(alone)
    options = {"rule": "mlpol", "row_weight": "price", "shadow": "new", "min_experts": 2}
    result = assert_as_local(spark, table, ("table", "scores"), **options)
    expected = hr.combine_table(table, **options).evaluate()
    assert_frame_equal(collected(result.evaluate()), expected, check_row_order=False)
    assert any("fewer than 2 experts" in note for note in collected(result.notes)["note"])
