import json
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from tests.cli.conftest import cli  # noqa: F401

WEEK = timedelta(weeks=1)
ROUNDS = [date(2025, 7, 12) + n * WEEK for n in range(6)]
LAST = ROUNDS[-1]
SPREAD = {0.1: -10, 0.5: 0, 0.9: 10}
CENTRES = {"t-good": 100, "t-high": 130, "t-higher": 160}
AMOUNT = {"type": "double", "minimum": 0}
CHANCE = AMOUNT | {"maximum": 1}


def output(ids=None, value=AMOUNT, required=True):
    return {"output_type_id": {"required": ids}, "is_required": required, "value": value}


def sampled(count, compound=None, value=AMOUNT, **more):
    params = {"type": "integer", "min_samples_per_task": count, "max_samples_per_task": count}
    params |= more | ({} if compound is None else {"compound_taskid_set": compound})
    return {"sample": {"output_type_id_params": params, "is_required": True, "value": value}}


def quantiles(model, task):
    return [("quantile", level, CENTRES[model] + step) for level, step in SPREAD.items()]


class MadeUpHub:
    """A hub in the working folder. By default its outcomes are 100, which one model foresees."""

    def __init__(self, run):
        self.run = run

    def configure(self, outputs=None, rounds=ROUNDS, unit="week", entry=(), required=(), **ids):
        ids = {"target": ["hosp"], "horizon": [0], "location": ["A"]} | ids
        self.rounds, self.ids = rounds, {name: v for name, v in ids.items() if v is not None}
        task = {
            "task_ids": {
                name: {"required" if name in required else "optional": values}
                for name, values in ({"origin": rounds} | self.ids).items()
            },
            "output_type": outputs or {"quantile": output([*SPREAD])},
            "target_metadata": [
                {"target_id": target, "target_keys": {"target": [target]}}
                | {"is_step_ahead": True, "time_unit": unit}
                for target in ids["target"]
            ],
        }
        entry = {"round_id_from_variable": True, "round_id": "origin", **dict(entry)}
        config = json.dumps({"rounds": [entry | {"model_tasks": [task]}]}, default=str)
        return self.put("hub-config/tasks.json", config)

    def forecast(self, answer=quantiles, models=CENTRES, rounds=None, derive=dict, **ids):
        """`answer` gives a task's rows, and `derive` adds to a task the ids that follow from it."""
        for day in rounds or self.rounds:
            tasks = [{"origin": day}]
            for name, values in (self.ids | ids).items():
                tasks = [task | {name: value} for task in tasks for value in values or [None]]
            for model in models:
                rows = [
                    derive(task) | {"output_type": kind, "output_type_id": name, "value": value}
                    for task in tasks
                    for kind, name, value in answer(model, task)
                ]
                self.put(f"model-output/{model}/{day}-{model}.csv", rows)
        return self

    def observe(self, days=ROUNDS, file="time-series.csv", **columns):
        row = {"target": "hosp", "location": "A", "observation": 100} | columns
        rows = [{"date": day, **{k: v for k, v in row.items() if v is not None}} for day in days]
        return self.put(f"target-data/{file}", rows)

    def put(self, name, content):
        path = Path("hub", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            pl.DataFrame(content, infer_schema_length=None).write_csv(path)
        return self

    def _table(self, *flags, rule="mlpol"):
        run = self.run("hub", "hub", "--rule", rule, *flags, "out.parquet")
        assert run.status == 0, run.err
        self.said = run.err
        return pl.read_parquet("out.parquet")

    def submission(self, *flags, rule="mlpol"):
        return self._table(*flags, "-o", rule=rule)

    def median(self, *flags):
        return self.submission(*flags).filter(output_type_id=0.5)["value"].to_list()

    def scores(self, *flags):
        return self._table("--backtest", *flags, "--scores").filter(horizon="all")

    def refusal(self, *flags):
        run = self.run("hub", "hub", "--rule", "mlpol", "--model-id", "my-mix", *flags)
        assert run.status == 2, run.err
        assert not [*Path("hub").rglob("*my-mix*")]
        return run.err


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("hedgerow.hubs.cache.folders", lambda: [folder])
    return folder


@pytest.fixture
def hub(cli):  # noqa: F811
    return MadeUpHub(cli)
