"""Leaks that only the data show, and ordinary tables that must not be taken for them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from hedgerow.errors import InputError
from tests.tables.samples import combine, shuffled

START, DAY = date(2024, 1, 1), timedelta(days=1)


def table(outcomes, name="k", labels=None):
    """A round a day, and a row of `outcomes` for each value of the column `name`."""
    tracks, rounds = np.shape(outcomes)
    values = np.ravel(outcomes).astype(float)
    times = [START + n * DAY for n in range(rounds)] * tracks
    key = np.repeat(labels or np.arange(tracks), rounds)
    return pl.DataFrame({"time": times, name: key, "a": values + 1, "b": 2.5, "outcome": values})


def ahead(values, horizons, rounds, name="k"):
    return table([values[h : h + rounds] for h in horizons], name, horizons)


def draws(kind, shape, seed=0):
    random = np.random.default_rng(seed)
    return {
        "walk": lambda: random.normal(size=shape).cumsum(axis=-1),
        "rounded": lambda: random.normal(size=shape).round(1),
        "counts": lambda: random.poisson(2, shape),
        "logs": lambda: np.log1p(random.poisson(1, shape)),
        "totals": lambda: random.integers(1, 3, shape).cumsum(axis=-1),
        "coins": lambda: random.integers(0, 2, shape),
        "spells": lambda: (random.random(shape) < 0.15).cumsum(axis=-1) % 2,
        "spikes": lambda: random.random(shape) < 0.05,
    }[kind]()


@pytest.mark.parametrize("role", ["series", "item"])
@pytest.mark.parametrize("kind", ["walk", "rounded", "counts"])
def test_a_horizon_is_found_under_any_name_and_role(role, kind):
    frame = shuffled(ahead(draws(kind, 99), [1, 7, 14], 60, "vorlauf"))
    with pytest.raises(InputError, match=r"'vorlauf' seems to say how far ahead.*--delay vorlauf"):
        combine(frame, **{role: "vorlauf"})
    assert combine(frame, delay="vorlauf", **{role: "vorlauf"}).table.height == 180


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda frame: frame.drop("time"), {}),
        (lambda frame: frame.sample(fraction=0.95, seed=0), {}),
        (lambda frame: frame, {"round": "1d"}),
        (lambda frame: pl.concat([frame, table(draws("walk", (90, 60), 1))[180:]]), {}),
    ],
)
def test_copies_are_found_without_times_with_gaps_and_among_others(change, options):
    with pytest.raises(InputError, match="come again later"):
        combine(change(ahead(draws("walk", 99), [1, 2], 60)), series="k", **options)


def test_a_table_is_refused_from_the_first_round_that_shows_a_copy():
    def is_refused(rounds):
        try:
            return not combine(ahead(draws("walk", 99), [1, 2], rounds), series="k")
        except InputError:
            return True

    assert [is_refused(rounds) for rounds in range(7, 12)] == [False, False, True, True, True]


@pytest.mark.parametrize(
    "kind", ["rounded", "counts", "logs", "totals", "coins", "spells", "spikes"]
)
@pytest.mark.parametrize("shape", [(3, 2000), (1000, 40)])
def test_chance_makes_no_copies(kind, shape):
    assert combine(table(draws(kind, shape)), series="k").table.height == np.prod(shape)


@pytest.mark.parametrize(
    "values",
    [
        np.full(200, 3.0),
        np.arange(200) % 90 == 0,
        np.arange(200) * 0.1,
        np.tile(draws("walk", 7), 30),
    ],
    ids=["constant", "mostly zero", "a line", "a weekly pattern"],
)
def test_what_anyone_could_foresee_proves_nothing(values):
    assert combine(ahead(values, [1, 2, 3], 150), series="k").table.height == 450


@pytest.mark.parametrize("kind", ["coins", "spells"])
def test_yes_or_no_outcomes_show_a_horizon_once_they_have_changed_enough(kind):
    with pytest.raises(InputError, match="come again later"):
        combine(ahead(draws(kind, 160), [1, 2, 3], 150), series="k")


@pytest.mark.parametrize("rounds", [34, 66, 150])
def test_shops_that_close_on_different_days_are_no_copies(rounds):
    assert combine(ahead(np.arange(160) % 7 > 0, [0, 1], rounds), series="k").table.height


@pytest.mark.parametrize("role", ["series", "item", "keep", "ignore"])
@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("Horizon", "--delay Horizon"),
        ("lead_time", "--delay lead_time"),
        ("weeks_ahead", "--delay weeks_ahead"),
        ("target_week", "--target-time target_week"),
    ],
)
def test_a_name_is_evidence_where_the_outcomes_show_nothing(name, remedy, role):
    frame = ahead(draws("coins", 9), [4], 5, name)
    with pytest.raises(InputError, match=remedy):
        combine(frame, **{role: name})
    assert combine(frame, delay=1, **{role: name}).table.height == 5


def test_the_same_outcomes_in_the_same_rounds_are_no_leak():
    assert combine(table([draws("walk", 60)] * 2), series="k").table.height == 120


def test_a_pool_does_not_teach_a_backcast_its_own_outcome():
    frame = ahead(draws("walk", 50), [0, 3], 40)
    frame = frame.with_columns(target_time=pl.col("time") + pl.duration(days=pl.col("k") - 2))
    with pytest.raises(InputError, match=r"issued after its 'target_time'.*--pool"):
        combine(frame, "auto", series="k")
    assert combine(frame, "auto", series="k", pool="k").table.height == 80
    assert combine(frame, "mlpol", series="k").table.height == 80


def test_a_month_is_still_forecast_once_its_first_day_is_known():
    target = pl.when(k=0).then("time").otherwise(pl.col("time").dt.month_start())
    frame = table(draws("walk", (2, 70))).with_columns(target_time=target)
    assert combine(frame, "auto", series="k").table.height == 140


@pytest.mark.parametrize("first", ["n/a", "", "TBD", None])
@pytest.mark.parametrize("form", ["%F", "%d/%m/%Y", "%Y%m%d"])
@pytest.mark.parametrize("role", ["keep", "item"])
def test_dates_are_found_behind_a_first_cell_that_is_none(first, form, role):
    frame = table(draws("walk", (1, 40))).drop("k")
    later = frame["time"].dt.offset_by("1w").dt.to_string(form).scatter(0, first)
    with pytest.raises(InputError, match="--target-time delivery"):
        combine(frame.with_columns(delivery=later), **{role: "delivery"})
