import pickle

import numpy as np
import pytest
from polars import col
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.mornings import FAULTS, ROLES, VENDORS, changed, day, prices


def feed(combiner, table, reading=False):
    for (date,), rows in table.partition_by("date", as_dict=True).items():
        said = rows.drop("date", "hour", "price").to_dicts()
        combiner.predict_items(dict(zip(rows["hour"], said, strict=True)), key=date)
        if not rows["price"].has_nulls():
            combiner.update(dict(rows.select("hour", "price").rows()), key=date)
        if reading:
            assert combiner.alerts.columns == ["time", "expert", "kind", "message"]
    return combiner


def numbers(combiner, days, series=(None,), fault=lambda said, k, name: said):
    table = prices(days).filter(col("hour") < len(series))
    for k, rows in enumerate(table.partition_by("date")):
        for name, row in zip(series, rows.to_dicts(), strict=True):
            combiner.predict(fault({v: row[v] for v in VENDORS}, k, name), series=name)
        for name, price in zip(series, rows["price"], strict=True):
            combiner.update(price, series=name)
    return combiner


@pytest.mark.parametrize("way", ["memory", "read daily", "file", "saved"])
def test_a_stream_has_the_alerts_of_its_table(tmp_path, way):
    table = prices(30)
    faults = "all zeros", "12 hours of 24", "wild outcomes", "a stray column", "too large"
    for at, fault in enumerate([*faults, "ten days without outcomes"]):
        table = FAULTS[fault][0](table, 14 + 2 * at)
    table = changed(table, 20, ["v0"], lambda _: None, days=2)
    path, early = tmp_path / "state", col("date") <= day(20)
    combiner = hr.Combiner.open(path, "mean") if way == "file" else hr.Combiner("mean")
    feed(combiner, table.filter(early), reading=way == "read daily")
    if way == "saved":
        combiner.save(path)
        combiner = hr.Combiner.load(path)
    elif way == "file":
        assert combiner.alerts.height
    expected = hr.combine_table(table, **ROLES).alerts
    assert expected["kind"].n_unique() == 6
    assert_frame_equal(feed(combiner, table.filter(~early)).alerts, expected)
    combiner.close()


def test_one_broken_feed_is_one_alert_among_many_series():
    def fault(said, k, name):
        return said | {"v1": said["v1"] * 1e3} if k == 15 or (k, name) == (17, "b") else said

    combiner = pickle.loads(pickle.dumps(numbers(hr.Combiner("mean"), 19, "abcd", fault)))
    alerts = combiner.alerts
    assert alerts.select("series", "expert", "kind").rows() == [
        (None, "v1", "wild"),
        ("b", "v1", "wild"),
    ]
    assert "in 4 of 4 series" in alerts["message"][0]
    assert alerts["time"][1] == 17 * 4 + 1


@pytest.mark.parametrize("has_file", [False, True])
def test_a_reissue_takes_back_an_alert_and_the_suspended_raise_none(tmp_path, has_file):
    combiner = hr.Combiner.open(tmp_path / "s.db", "mean") if has_file else hr.Combiner("mean")
    said = {name: 40.0 + k / 7 for k, name in enumerate(VENDORS)}
    with numbers(combiner, 15):
        combiner.predict(said | {"v2": None})
        assert combiner.alerts.select("time", "kind").rows() == [(15, "absent")]
        combiner.predict(said, reissue=True)
        combiner.update(40)
        combiner.suspend("v2")
        combiner.retire("v3")
        del said["v3"]
        combiner.predict({name: value + 1 for name, value in said.items()} | {"v2": 1e6})
        assert combiner.alerts.is_empty()
        combiner.update(1e6)
        assert combiner.alerts.select("time", "kind").rows() == [(None, "wild")]


def test_memory_is_bounded_and_what_it_dropped_is_told():
    combiner = hr.Combiner("mean", min_experts=2)
    assert combiner.alerts.is_empty()
    for k in range(2100):
        combiner.predict({"a": k % 7} if k in (0, 2099) else {"a": k % 7, "b": k % 5})
        combiner.update(3)
    with pytest.warns(UserWarning, match="before the last 4,000 calls"):
        assert combiner.alerts.filter(kind="withheld")["time"].to_list() == [2099]


@pytest.mark.parametrize("has_file", [False, True])
def test_an_expert_is_missed_until_it_is_suspended(tmp_path, has_file):
    rng = np.random.default_rng(0)
    with hr.Combiner.open(tmp_path / "s.db", "mean") if has_file else hr.Combiner("mean") as ours:
        for key in range(30):
            if key == 25:
                ours.suspend("d")
            names = "abcd" if key < 20 else "abc"
            ours.predict({name: rng.normal(100, 5) for name in names}, key)
            ours.update(rng.normal(100, 5))
        assert ours.alerts.drop("message").rows() == [(k, "d", "absent") for k in range(20, 25)]
