"""Which files are combined depends neither on the outputs asked for, nor on later rounds."""

import numpy as np

from tests.hubs.conftest import CENTRES, CHANCE, LAST, ROUNDS, SPREAD, WEEK, output, quantiles

SCORES = "--scores", "scores.csv"


def late_by(weeks):
    return lambda task: (
        task | {"target_end_date": task["origin"] + WEEK * (task["horizon"] + weeks)}
    )


def dated(hub, models=CENTRES):
    hub.configure(horizon=[0, 1], target_end_date=[ROUNDS[0] + n * WEEK for n in range(9)])
    del hub.ids["target_end_date"]
    return hub.forecast(models=models, derive=late_by(0))


def as_good(_, task):
    return quantiles("t-good", task)


def test_a_misnamed_file_is_told_apart_from_one_for_an_unlisted_round(hub):
    hub.configure().forecast().forecast(models=["t-high"], rounds=[LAST + WEEK])
    hub.put(f"model-output/t-good/{LAST}-t-god.csv", "").submission()
    assert f"a round that tasks.json does not list: {LAST + WEEK}-t-high.csv" in hub.said
    assert f"the model's folder: {LAST}-t-god.csv" in hub.said


def test_models_that_are_only_scored_have_no_vote_on_dates(hub):
    dated(hub).forecast(as_good, ["t-good", "a-baseline", "a-ensemble"], [LAST], late_by(1))
    assert hub.median() == hub.median(*SCORES) == [145, 145]
    assert f"than most: {LAST}-a-baseline.csv, {LAST}-a-ensemble.csv, {LAST}-t-good.csv" in hub.said


def test_a_skipped_file_puts_no_other_in_the_wrong(hub):
    dated(hub).forecast(
        models=["t-high", "t-higher"], rounds=[LAST], derive=late_by(0), horizon=[0]
    )
    hub.forecast(as_good, ["t-good"], [LAST], late_by(1))
    hub.forecast(as_good, ["a-baseline"], [LAST], late_by(0))
    hub.forecast(as_good, ["t-x", "t-y"], [LAST], late_by(1), location=["Z"])
    assert hub.median(*SCORES) == [145]
    assert f"than most: {LAST}-t-good.csv (" in hub.said


def test_later_rounds_do_not_settle_a_tie_over_dates(hub):
    dated(hub, ["t-good", "t-high"]).forecast(quantiles, ["t-high"], ROUNDS[2:], late_by(1))
    hub.forecast(quantiles, ["t-good"], ROUNDS[1:], late_by(1))
    then = hub.submission("--reference-date", ROUNDS[1])
    assert then.filter(output_type_id=0.5)["value"].to_list() == [130, 130]
    assert hub.submission("--backtest").filter(origin=ROUNDS[1]).equals(then)


def test_a_fault_counts_even_in_an_output_type_that_the_round_lacks(hub):
    def with_mean(value):
        return lambda model, task: [*as_good(model, task), ("mean", None, value)]

    hub.configure({"quantile": output([*SPREAD]), "mean": output(required=False)})
    hub.forecast(models=["t-high", "t-higher"]).forecast(with_mean(-1), ["t-good"], ROUNDS[:-1])
    hub.forecast(as_good, ["t-good"], [LAST]).forecast(with_mean(1), ["a-baseline"]).observe()
    plain = hub.submission()
    assert "5 files with a row that has a value out of range, such as 2025" in hub.said
    assert hub.submission(*SCORES).equals(plain)
    assert hub.submission("--backtest").filter(origin=LAST).equals(plain)


def test_the_order_of_a_scored_models_rows_changes_no_digit(hub):
    classes = list("abcdefgh")

    def chances(model, task):
        random = np.random.default_rng([len(model), task["horizon"]])
        rows = [("pmf", *pair) for pair in zip(classes, random.dirichlet([1] * 8), strict=True)]
        return rows[::-1] if model == "a-baseline" else rows

    hub.configure({"pmf": output(classes, CHANCE)}, horizon=[*range(300)])
    hub.forecast(chances, [*CENTRES, "a-baseline"], [LAST])
    assert hub.submission(*SCORES).equals(hub.submission())


def test_a_hub_with_no_readable_file_is_refused_with_the_cause(hub):
    dated(hub, []).put(f"model-output/t-good/{LAST}-t-good.csv", "oops")
    for flags in (), SCORES, ["--backtest"]:
        assert f"{LAST}-t-good.csv (it has no column 'value')" in hub.refusal(*flags)
