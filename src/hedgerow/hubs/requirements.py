"""What a hub requires of a submission as a whole."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config.schema import NA
from hedgerow.hubs.config.tasks import Hub, Request
from hedgerow.hubs.model_output.faults import find_faults, with_requests
from hedgerow.hubs.model_output.forecasts import tabulate
from hedgerow.tables.wording import counted, listing


class _Need(NamedTuple):
    """Rows of these `requests` that agree on `within` must have each of `values` in `column`."""

    requests: list[int]
    column: str
    values: list[str]
    within: list[str]

    @property
    def is_unmet(self) -> pl.Expr:
        own = pl.col("request").is_in(self.requests)
        given = pl.col(self.column).filter(own & pl.col(self.column).is_in(self.values))
        return own & (given.n_unique().over(self.within or pl.lit(0)) < len(set(self.values)))


def complete(hub: Hub, day: str, rows: pl.DataFrame, notify: Notify) -> pl.DataFrame:
    """The rows, less the optional tasks that lack something required. Other gaps are errors."""
    tasks: dict[int, dict[int, Request]] = {}
    for at, request in enumerate(hub.requests):
        if day in request.allowed[hub.round_id]:
            tasks.setdefault(request.model_task, {})[at] = request
    for requests in tasks.values():
        _check_output_types(hub, requests, rows)
    needs, gaps = [need for requests in tasks.values() for need in _needs(hub, requests)], []
    while need := next((n for n in needs if rows.select(n.is_unmet.any()).item()), None):
        unmet, rows = rows.filter(need.is_unmet), rows.filter(~need.is_unmet)
        example = unmet.select(need.within).head(1)
        own = unmet.join(example, need.within) if need.within else unmet
        lacking = [value for value in need.values if value not in own[need.column]]
        where = ", ".join(f"{column.name} {column[0]}" for column in example)
        gaps.append(
            f"the hub requires {need.column} {listing(lacking)} for {where or 'every file'}"
        )
        notify(f"Left out {counted(unmet.height, 'row')}, since for example {gaps[-1]}.")
    absent = [
        r for r in tasks.values() if _is_mandatory(hub, r) and not rows["request"].is_in([*r]).any()
    ]
    if absent or rows.is_empty():
        target = next(iter(absent[0].values())).question.target if absent else "a forecast"
        raise _invalid(gaps[0] if gaps else f"the hub requires {target}")
    return rows


def check(hub: Hub, day: str, submission: pl.DataFrame) -> None:
    """Hold a finished submission to the rules that the teams' files are held to, and to its own."""
    absent = (pl.lit(NA).alias(name) for name in hub.task_ids if name not in submission)
    rows = submission.with_columns(*absent, pl.col("value").cast(float))
    forecasts = with_requests(hub, tabulate(hub, [(0, rows)]))
    for _, fault, row in find_faults(hub, forecasts, [day]):
        raise InputError(f"Nothing was written, since the combined row {row} {fault}.")
    cells = forecasts.cells[forecasts.rows["cell"]]
    for (at,), draws in cells.filter(output_type="sample").group_by("request"):
        question, sampling = hub.requests[at].question, hub.requests[at].sampling
        counts = draws.group_by("task").len()["len"]
        too_long = draws["output_type_id"].str.len_chars() > sampling.longest_id
        if not counts.is_between(sampling.fewest, sampling.most).all() or too_long.any():
            raise InputError(
                f"Nothing was written, since the samples of {question} do not have the number, or "
                "the short names, that tasks.json sets."
            )


def _needs(hub: Hub, requests: dict[int, Request]) -> Iterator[_Need]:
    every, ids = list(requests), hub.free_ids
    for name, values in requests[every[0]].required.items():
        if values and name in ids:
            yield _Need(every, name, values, [*(n for n in ids if n != name), "output_type"])
    if kinds := [r.question.output_type for r in requests.values() if r.is_required]:
        yield _Need(every, "output_type", kinds, ids)
    for at, request in requests.items():
        if request.required_ids:
            yield _Need([at], "output_type_id", request.required_ids, ids)


def _check_output_types(hub: Hub, requests: dict[int, Request], rows: pl.DataFrame) -> None:
    given = {hub.requests[at].question for at in rows["request"].unique() if at in requests}
    for request in requests.values():
        question = request.question
        if (
            request.is_required
            and question not in given
            and any(q.target == question.target for q in given)
        ):
            raise _invalid(f"the hub requires {question}")


def _is_mandatory(hub: Hub, requests: dict[int, Request]) -> bool:
    """A model task with an optional task id may be left out whole."""
    first = next(iter(requests.values()))
    optional = [
        n for n, values in first.required.items() if not values and first.allowed[n] != [NA]
    ]
    return set(optional) <= {hub.round_id} and any(r.is_required for r in requests.values())


def _invalid(gap: str) -> InputError:
    return InputError(
        f"No valid submission can be made: {gap}, and too few models gave it. Choose other "
        "models with --models, another round with --reference-date, or a lower --min-experts."
    )
