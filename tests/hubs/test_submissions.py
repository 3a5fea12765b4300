import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from hedgerow import InputError
from hedgerow.hubs.ensemble import build_ensemble
from hedgerow.hubs.season import Choices
from hedgerow.rules import resolve
from tests.hubs.conftest import (
    CENTRES,
    CHANCE,
    LAST,
    ROUNDS,
    SPREAD,
    WEEK,
    output,
    quantiles,
    sampled,
)


def test_comments_in_the_config_leave_its_strings_alone(hub):
    hub.configure(location=["a//b"]).forecast()
    text = Path("hub/hub-config/tasks.json").read_text()
    hub.put("hub-config/tasks.json", f'// The "flu"\n/* season */ {text}')
    assert set(hub.submission()["location"]) == {"a//b"}


def test_only_designated_models_are_combined(hub):
    hub.configure(target=["flu", "rsv"]).forecast()
    hub.forecast(lambda _, task: quantiles("t-good", task), ["hub-baseline"])
    hub.put("model-metadata/t-good.yml", "designated_model: false")
    hub.put("model-metadata/t-high.yml", "designated_model: true\ndesignated_targets: rsv")
    assert hub.median() == [160, 145]
    assert hub.median("--models", "t-good,t-high") == [115, 115]


def test_one_early_file_does_not_make_a_round(hub):
    hub.configure(rounds=[*ROUNDS, LAST + WEEK]).forecast(rounds=ROUNDS)
    hub.forecast(models=["t-good"], rounds=[LAST + WEEK])
    assert set(hub.submission()["origin"]) == {LAST}
    assert f"--reference-date {LAST + WEEK}" in hub.said


def test_a_task_with_too_few_experts_takes_its_required_fellows_with_it(hub):
    hub.configure(horizon=[0, 1], location=["A", "B"], required=["horizon"]).forecast()

    def answer(model, task):
        return quantiles(model, task) * ((task["location"], task["horizon"]) != ("B", 1))

    hub.forecast(answer, ["t-high", "t-higher"], [LAST])
    assert set(hub.submission()["location"]) == {"A", "B"}
    assert set(hub.submission("--min-experts", 2)["location"]) == {"A"}
    assert "requires horizon '1' for target hosp, location B" in hub.said
    assert "No valid submission" in hub.refusal("--min-experts", 4)


def test_those_who_left_are_not_trusted_now(hub):
    hub.configure(location=["A", "B"]).forecast(location=["A"]).observe()
    hub.forecast(lambda _, task: quantiles("t-good", task), ["t-gone"], ROUNDS[:2], location=["B"])
    hub.submission()
    assert "t-gone" not in hub.said.partition("trusted now")[2]


def test_skipped_files_are_grouped_by_cause(hub):
    hub.configure().forecast().forecast(models=["t-high"], location=["Z"]).submission()
    (note,) = [line for line in hub.said.splitlines() if "Skipped" in line]
    assert "6 files with a row that is not allowed" in note


def test_a_round_may_have_nothing_to_give(hub):
    hub.configure({"quantile": output([*SPREAD]), "mean": output(required=False)})
    hub.forecast(rounds=ROUNDS[2:]).forecast(lambda *_: [("mean", None, 1)], rounds=ROUNDS[:1])
    assert hub.put(f"model-output/t-good/{ROUNDS[1]}-t-good.csv", "oops").median() == [130]
    assert "1 file that cannot be read" in hub.said
    refusal = hub.refusal("--reference-date", ROUNDS[1])
    assert f"No model to combine has a sound file for {ROUNDS[1]}" in refusal
    assert f"cannot be read: {ROUNDS[1]}-t-good.csv (it has no column 'value')" in refusal


def test_a_value_too_large_to_count_is_no_number(hub):
    hub.configure().forecast()
    hub.forecast(lambda *_: [("quantile", level, 1e150) for level in SPREAD], ["t-good"], [LAST])
    assert hub.median() == [145]
    assert "has no number" in hub.said


def paths(model, task):
    """A draw's last digits tell its path, and its fraction its horizon."""
    draws = range(4 if model == "t-good" else 7)
    return [("sample", f"s{k}", CENTRES[model] + k + task["horizon"] / 4) for k in draws]


def test_samples_are_whole_paths_in_the_number_required(hub):
    hub.configure(sampled(10, ["origin", "location"]), horizon=[0, 1], location=["A", "B"])
    ours = hub.forecast(paths).observe([*ROUNDS, LAST + WEEK]).submission()
    drawn = ours.group_by("output_type_id").agg(
        pl.col("location").unique(), pl.col("value").sort_by("horizon")
    )
    assert drawn.height == 20
    assert drawn["location"].explode().value_counts()["count"].to_list() == [10, 10]
    assert all(late - early == 0.25 and early % 1 == 0 for early, late in drawn["value"])
    means = dict(ours.group_by("location").agg(pl.mean("value")).rows())
    assert means["A"] < 115 < 125 < means["B"]
    assert hub.submission().equals(ours)


def test_every_sample_spans_the_same_horizons(hub):
    hub.configure(sampled(6, ["location"]), horizon=[0, 1, 2]).forecast(paths, horizon=[0, 1])
    ours = hub.forecast(paths, ["t-good"]).forecast(paths, ["t-high"], horizon=[0, 1]).submission()
    assert dict(ours.group_by("horizon").len().rows()) == {0: 6, 1: 6}
    assert ours["value"].n_unique() == 12
    assert "same values of target, horizon" in hub.said
    assert "same values of" in hub.run("hub", "hub", "--rule", "mlpol", "--backtest").err
    assert "No valid submission" in hub.refusal("--min-experts", 4)


def test_sample_names_that_would_be_too_long_are_refused(hub):
    hub.configure(sampled(10, type="character", max_length=1)).forecast(paths)
    assert "short names" in hub.refusal()


@pytest.mark.parametrize("names", [[90, 110, 140], ["EW52", "EW01", "EW02"]])
def test_cumulative_probabilities_learn_from_the_oracle(hub, names):
    chances = {"t-good": (0.1, 0.9, 1), "t-high": (0, 0.1, 0.8)}
    hub.configure({"cdf": output(names, CHANCE)})
    hub.forecast(lambda m, _: zip(["cdf"] * 3, names, chances[m], strict=True), chances)
    rows = [
        {"date": day, "output_type": "cdf", "output_type_id": name, "oracle_value": reached}
        for day in ROUNDS
        for name, reached in zip(names, (0, 1, 1), strict=True)
    ]
    ours = hub.put("target-data/oracle-output.csv", rows).submission()
    assert ours["output_type_id"].to_list() == names
    assert ours["value"].to_list() == pytest.approx(chances["t-good"])
    assert hub.scores().filter(name="t-high")["loss"].item() == pytest.approx(0.9**2 + 0.2**2)


SHARES = {"t-good": (0.7, 0.3, 0), "t-high": (0.3, 0.6, 0.1), "t-higher": (0.3, 0.2, 0.5)}


def shares(model, task):
    mean, sign = (each["xyz".index(task["clade"])] for each in (SHARES[model], (1, -1, 0)))
    return [("mean", None, mean), *(("sample", k, mean + sign * k / 10) for k in (-1, 1))]


@pytest.mark.parametrize("rule", ["mlpol", "median"])
def test_shares_sum_to_1_and_learn_from_counts(hub, rule):
    def submission(scale):
        counts = {"x": 7 * scale, "y": 3 * scale}
        rows = [{"date": d, "clade": c, "value": n} for d in ROUNDS for c, n in counts.items()]
        hub.put("target-data/time-series.csv", rows)
        assert hub.run("hub", "hub", "--rule", rule, "-o", "out.parquet").status == 0
        return pl.read_parquet("out.parquet")

    hub.configure({"mean": output(value=CHANCE)} | sampled(5, value=CHANCE), clade=[*"xyz"])
    hub.forecast(shares)
    ours = submission(10)
    sums = ours.group_by("output_type_id").agg(pl.sum("value"))["value"]
    assert sums.to_list() == pytest.approx([1] * 6)
    means = ours.filter(output_type="mean")["value"].to_list()
    assert means == pytest.approx(SHARES["t-good"] if rule == "mlpol" else [3 / 7, 3 / 7, 1 / 7])
    assert np.allclose(submission(0.1)["value"], ours["value"])


def test_counts_are_not_learnt_as_if_they_were_proportions(hub):
    hub.configure({"mean": output(value=CHANCE)}).observe()
    hub.forecast(lambda model, _: [("mean", None, SHARES[model][1])])
    assert hub.submission()["value"].item() == pytest.approx(1.1 / 3)
    assert "measure something else" in hub.said


def test_metadata_is_written_once_and_never_under_o(hub):
    hub.configure().forecast().submission("--model-id", "my-mix")
    assert not Path("hub/model-metadata").exists()
    command = "hub", "hub", "--rule", "mlpol", "--model-id", "my-mix"
    assert hub.run(*command).status == 0
    path = Path("hub/model-metadata/my-mix.yml")
    assert yaml.safe_load(path.read_text())["ensemble_of_hub_models"] is True
    path.write_text("team_name: Mine")
    assert hub.run(*command).status == 0
    assert path.read_text() == "team_name: Mine"


@pytest.mark.parametrize("name", ["cdc-rsv", "ontario", "respicast-covid", "variants"])
def test_a_real_hub_gets_a_submission_and_metadata(hub, shared, name):
    shutil.copytree(shared / "files" / "hubs" / name, "hub", copy_function=shutil.copyfile)
    run = hub.run("hub", "hub", "--rule", "mlpol", "--model-id", "my-mix")
    assert run.status == 0, run.err
    assert "nothing is learnt" not in run.err
    pytest.importorskip("jsonschema").validate(
        yaml.safe_load(Path("hub/model-metadata/my-mix.yml").read_text()),
        json.loads(Path("hub/hub-config/model-metadata-schema.json").read_text()),
    )


def fix_rounds(names):
    """Give each of the first rounds a fixed id, and its files that name."""
    path = Path("hub/hub-config/tasks.json")
    (entry,), entries = json.loads(path.read_text())["rounds"], []
    for day, name in names:
        (task,) = entry["model_tasks"]
        task = task | {"task_ids": task["task_ids"] | {"origin": {"required": [str(day)]}}}
        entries.append({"round_id_from_variable": False, "round_id": name, "model_tasks": [task]})
        for file in Path("hub/model-output").glob(f"*/{day}-*"):
            file.rename(file.with_name(file.name.replace(str(day), name)))
    path.write_text(json.dumps({"rounds": entries}))


def test_rounds_with_fixed_ids_go_by_their_dates(hub):
    by_date = hub.configure().forecast().observe().submission("--reference-date", ROUNDS[4])
    fix_rounds((day, f"round-{12 - n}") for n, day in enumerate(ROUNDS))
    assert hub.submission("--reference-date", "round-8").equals(by_date)
    assert hub.run("hub", "hub", "--rule", "mlpol", "--model-id", "my-mix").status == 0
    assert pl.read_csv("hub/model-output/my-mix/round-7-my-mix.csv")["origin"][0] == str(LAST)


def test_two_rounds_of_one_date_cannot_be_ordered(hub):
    hub.configure().forecast()
    fix_rounds([(LAST, "first"), (LAST, "second")])
    assert "first and second cannot be put in order" in hub.refusal()


def test_scenarios_that_are_renamed_start_afresh_and_may_have_the_levels_0_and_1(hub):
    hub.configure({"quantile": output([0, 0.5, 1])}, scenario=["old", "new"]).observe()
    for scenario, rounds in (("old", ROUNDS[:-1]), ("new", [LAST])):
        hub.forecast(
            lambda model, _: [("quantile", k, CENTRES[model] + 10 * k) for k in (0.0, 0.5, 1.0)],
            rounds=rounds,
            scenario=[scenario],
        )
    ours = hub.submission()
    assert ours["output_type_id"].to_list() == [0, 0.5, 1]
    assert ours["value"].to_list() == pytest.approx([130, 135, 140])
    assert "no earlier outcome has the task ids of this round" in hub.said
    hub.submission("--reference-date", ROUNDS[-2])
    assert "no earlier outcome" not in hub.said


def test_files_in_subfolders_are_named_as_the_cause(hub):
    hub.configure().put(f"model-output/t-good/origin={LAST}/part-0.csv", "value\n1")
    assert "1 file in a subfolder" in hub.refusal()


def test_a_file_that_changes_between_the_two_readings_is_not_drawn_from(hub):
    hub.configure(sampled(4, ["location"]), horizon=[0, 1]).forecast(paths)
    ensemble = build_ensemble(Path("hub"), Choices(backtest=True), resolve("mlpol"), 1)
    hub.forecast(paths, ["t-high"], [LAST], horizon=[1, 0])
    with pytest.raises(InputError, match=f"{LAST}-t-high.csv changed"):
        _ = ensemble.forecasts
