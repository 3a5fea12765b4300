import pickle
from datetime import UTC, date, datetime
from uuid import UUID

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.store import npz

KEYS = [
    "a",
    7,
    2.5,
    ("x", 1),
    date(2024, 1, 9),
    datetime(2024, 1, 9, tzinfo=UTC),
    UUID(int=3),
    None,
]


def feed(combiner, seed, rounds=40):
    """Rounds of changing experts in two series, with outcomes that lag."""
    rng, issued = np.random.default_rng(seed), []
    for t in range(rounds):
        names = rng.choice(20, size=rng.integers(1, 20), replace=False).tolist()
        forecasts = {name: rng.normal() * (1 + name) for name in names}
        issued.append(combiner.predict(forecasts, series=t % 2))
        if t > 5:
            combiner.update(rng.normal(), series=t % 2)
    return issued


def rewrite(path, change):
    header, arrays = npz.unpack(path.read_bytes())
    change(header, arrays)
    path.write_bytes(npz.pack(arrays, header))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "combiner.hedgerow"


@pytest.mark.parametrize("rule", ["mlpol", "growing-markov-hedge", "auto", "ridge"])
def test_continues_bit_for_bit_with_forecasts_waiting(rule, path):
    combiner = hr.Combiner(rule)
    feed(combiner, 0)
    combiner.retire(3)
    combiner.save(path)
    loaded = hr.Combiner.load(path)
    assert loaded.waiting == combiner.waiting
    assert feed(loaded, 1) == feed(combiner, 1)
    assert loaded.standings(1) == combiner.standings(1)


def test_keys_items_and_classes_come_back(path):
    combiner = hr.Combiner("mlpol", classes=["no", "maybe", "yes"])
    for key in KEYS:
        combiner.predict_items({key: {key: [0.2, 0.3, 0.5]}, "z": {"b": [1, 0, 0]}}, key, key)
        combiner.update({"z": "no"}, key, key)
    combiner.save(path)
    loaded = hr.Combiner.load(path)
    for key in KEYS:
        loaded.update({key: "yes"}, key, key)
    assert not loaded.waiting


def test_settings_come_back(path):
    rule = hr.rules.GrowingMarkovHedge(hr.rates.Horizon(50), prior={"a": 2, ("b", 1): 1}, alpha=0.1)
    hr.Combiner(rule, hr.losses.Square(bounds=(0, 5)), max_waiting=3).save(path)
    loaded = hr.Combiner.load(path)
    assert (loaded.rule, loaded.loss.bounds, loaded.max_waiting) == (rule, (0, 5), 3)
    with pytest.raises(hr.InputError, match=r"rule is GrowingMarkovHedge\(.*, not MLPol"):
        hr.Combiner.load(path, rule="mlpol")


class Cubic(hr.losses.Loss):
    def value(self, forecast, outcome):
        return abs(forecast - outcome) ** 3


def test_own_code_is_passed_again(path):
    combiner = hr.Combiner("mean", Cubic())
    feed(combiner, 0)
    combiner.save(path)
    with pytest.raises(hr.InputError, match=r"Cubic.*loss="):
        hr.Combiner.load(path)
    assert hr.Combiner.load(path, loss=Cubic()).standings(0) == combiner.standings(0)


def test_a_failed_save_leaves_the_old_file(path):
    combiner = hr.Combiner("mlpol")
    combiner.save(path)
    before = path.read_bytes()
    combiner.predict({"a": 1}, key=object())
    with pytest.raises(hr.InputError, match="cannot be stored"):
        combiner.save(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


def test_other_files_are_refused(path):
    combiner = hr.Combiner("mlpol")
    feed(combiner, 0)
    combiner.save(path)
    good = path.read_bytes()
    at = good.index(b"retired")
    for contents in (b"", good[:-40], good[:at] + b"x" + good[at + 1 :], pickle.dumps(combiner)):
        path.write_bytes(contents)
        with pytest.raises(hr.InputError, match="damaged, or is not"):
            hr.Combiner.load(path)
    path.write_bytes(good)
    rewrite(path, lambda _, arrays: arrays["series/seated"].fill(99))
    with pytest.raises(hr.InputError, match="damaged"):
        hr.Combiner.load(path)
    rewrite(path, lambda header, _: header.update(version=99))
    with pytest.raises(hr.InputError, match="Upgrade"):
        hr.Combiner.load(path)


def test_state_is_found_by_name(path):
    combiner = hr.Combiner()
    feed(combiner, 0)
    combiner.save(path)

    def as_another_release_wrote_it(_, arrays):
        arrays["series/state/rule.since_removed"] = np.ones(3)
        del arrays["series/state/tidying"]
        arrays["series/capacity"] += 5

    rewrite(path, as_another_release_wrote_it)
    assert feed(hr.Combiner.load(path), 1) == pytest.approx(feed(combiner, 1), rel=1e-9)


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_a_revised_rule_keeps_what_was_learnt(rule, path):
    combiner = hr.Combiner(rule)
    feed(combiner, 0)
    combiner.save(path)
    rewrite(path, lambda header, _: header["progress"].update(revision=0))
    with pytest.warns(UserWarning, match="certificate"):
        loaded = hr.Combiner.load(path)
    assert feed(loaded, 1) == feed(combiner, 1)


@pytest.mark.parametrize(("then", "now"), [("mlpol", "Auto"), ("auto", "MLPol")])
def test_a_rule_with_other_state_starts_afresh_and_keeps_what_is_waiting(then, now, path):
    combiner = hr.Combiner(then)
    feed(combiner, 0)
    combiner.save(path)

    def as_an_older_rule_wrote_it(header, _):
        header["rule"]["type"], header["progress"]["revision"] = now, 0

    rewrite(path, as_an_older_rule_wrote_it)
    with pytest.warns(UserWarning, match="learns afresh"):
        loaded = hr.Combiner.load(path)
    assert loaded.waiting == combiner.waiting
    assert loaded.standings(0).weights == pytest.approx(dict.fromkeys(range(20), 1 / 20))
    assert np.isfinite(feed(loaded, 1)).all()
