"""The ways in which a file, a team's or ours, can break a hub's rules."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from hedgerow.files.grid import Notify
from hedgerow.hubs.config.schema import NA, OUTPUT_IDS
from hedgerow.hubs.config.tasks import Hub, as_date
from hedgerow.hubs.model_output.files import ModelFile, report_skipped
from hedgerow.hubs.model_output.forecasts import Forecasts
from hedgerow.shapes import LARGEST
from hedgerow.tables.cells.codes import changes

#: How far from 1 a team's rounding may put a sum of probabilities or shares.
SUM_TOLERANCE = 0.02


def without_faults(
    hub: Hub,
    forecasts: Forecasts,
    files: Sequence[ModelFile],
    experts: Collection[str],
    notify: Notify,
) -> Forecasts:
    """The forecasts of the sound files. The others are named, each under its first fault.

    Models that are read only to be scored have no say in which of the `experts`' files are sound.
    """
    cells, rows, samples, unread = forecasts = with_requests(hub, forecasts)
    faults = {at: ("that cannot be read", why) for at, why in unread.items()}
    for at, fault, row in find_faults(hub, forecasts, [file.day for file in files]):
        faults.setdefault(at, (f"with a row that {fault}", row))
    sound = [at for at in range(len(files)) if at not in faults]
    voters = [at for at in sound if files[at].model in experts]
    for at, row in _examples(hub, cells, _oddly_dated(hub, forecasts, sound, voters)):
        faults[at] = f"with a row that has another {hub.target_date} than most", row
    report_skipped([(files[at].path.name, *faults[at]) for at in sorted(faults)], notify)
    is_sound = ~pl.col("file").is_in(list(faults))
    return Forecasts(cells, rows.filter(is_sound), samples.filter(is_sound), unread)


def with_requests(hub: Hub, forecasts: Forecasts) -> Forecasts:
    """Give each cell the number of the `request` that allows it, or null."""
    cells = forecasts.cells
    found = pl.Series("request", [None], pl.UInt32).new_from_index(0, cells.height)
    legible = ((pl.col(name) == NA) | hub.typed(name).is_not_null() for name in hub.derived)
    by_day = cells.filter(True, *legible).partition_by(hub.round_id, as_dict=True)
    for at, request in reversed([*enumerate(hub.requests)]):
        allowed = request.allowed | {"output_type": [request.question.output_type]}
        if request.question.output_type != "sample":
            allowed["output_type_id"] = request.output_type_ids
        if own := [by_day[day,] for day in set(allowed[hub.round_id]) if (day,) in by_day]:
            fits = (pl.col(name).is_in(values) for name, values in allowed.items())
            found.scatter(pl.concat(own).filter(fits)["cell"], at)
    return forecasts._replace(cells=cells.with_columns(found))


def find_faults(
    hub: Hub, forecasts: Forecasts, days: Sequence[str]
) -> Iterator[tuple[int, str, str]]:
    """Each faulty file's number, with its fault and a row that shows it. `days` is per file."""
    for fault, found in _faulty_rows(hub, forecasts, days):
        for file, row in _examples(hub, forecasts.cells, found):
            yield file, fault, row


def _examples(hub: Hub, cells: pl.DataFrame, rows: pl.DataFrame) -> Iterator[tuple[int, str]]:
    """Each file among the rows, with the labels of its first."""
    labels = cells.select(*hub.task_ids, *OUTPUT_IDS)
    for file, cell in rows.unique("file", keep="first").select("file", "cell").rows():
        yield file, ", ".join(labels.row(cell))


def _faulty_rows(
    hub: Hub, forecasts: Forecasts, days: Sequence[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    cells, rows, samples, _ = forecasts

    def of_cell(fact: pl.Expr) -> pl.Expr:
        return pl.lit(cells.select(fact).to_series()).gather(pl.col("cell"))

    day = pl.lit(pl.Series(days, dtype=pl.Categorical)).gather(pl.col("file"))
    yield (
        "is for another round",
        rows.filter(of_cell(pl.col(hub.round_id).cast(pl.Categorical)) != day),
    )
    yield "is not allowed by tasks.json", rows.filter(of_cell(pl.col("request").is_null()))
    yield (
        "has no number for its value",
        rows.filter(~(rows["value"].abs() < LARGEST).fill_null(False)),
    )
    least, most = (of_cell(hub.of_request(name)) for name in ("minimum", "maximum"))
    for table, low, high in (rows, "value", "value"), (samples, "low", "high"):
        yield (
            "has a value out of range",
            table.filter((pl.col(low) < least) | (pl.col(high) > most)),
        )
    key = rows["file"].cast(pl.Int64) * len(cells) + rows["cell"]
    keys = key.sort()
    yield "is given twice", rows.filter(key.is_in(keys.filter(keys.diff() == 0).implode()))
    pmf = rows.filter(of_cell(pl.col("output_type") == "pmf"))
    total = pl.col("value").sum().over("file", of_cell(pl.col("task")))
    yield (
        "is among probabilities that do not sum to 1",
        pmf.filter((total - 1).abs() > SUM_TOLERANCE),
    )


def _oddly_dated(
    hub: Hub, forecasts: Forecasts, sound: Sequence[int], voters: Sequence[int]
) -> pl.DataFrame:
    """Rows of the sound files that pair a round and a horizon with another date than most do.

    Only the `voters` decide, and the other files are held to the dates of those that pass. A tie
    goes to the date that lies as far ahead as has been usual so far, or else to none.
    """
    cells, rows, *_ = forecasts
    if (date := hub.target_date) is None or "horizon" not in hub.task_ids:
        return rows.clear()
    round_id, *step = steps = [hub.round_id, "horizon", *hub.target_keys]
    rows = rows.filter(changes(rows["file"].to_numpy(), cells["task"][rows["cell"]].to_numpy()))
    rows = rows.hstack(cells.select(*steps, date)[rows["cell"]]).filter(pl.col("file").is_in(sound))
    rows = rows.unique(["file", *steps, date], keep="first", maintain_order=True)
    is_voter = pl.col("file").is_in(voters)
    ballots, others = rows.filter(is_voter), rows.filter(~is_voter)
    votes = ballots.group_by(*steps, date).len("files").sort(round_id)
    usual = pl.col("files").cum_sum().over(*step, as_date(date) - as_date(round_id))
    place = pl.struct("files", "usual").rank("max", descending=True).over(steps)
    beaten = votes.with_columns(usual=usual).filter(place > 1)
    outvoted = ballots.join(beaten, [*steps, date], "semi")
    passed = ballots.join(outvoted, "file", "anti")
    astray = others.join(passed, steps, "semi").join(passed, [*steps, date], "anti")
    return pl.concat([outvoted, astray]).sort("cell")
