"""The entry points that choose between working in memory and keeping durable state."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Never

from hedgerow import rules
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.stream.combiner import Combiner as Combiner
from hedgerow.tables.forks import refuse_stalled_polars
from hedgerow.tables.options import Names, Options, several

if TYPE_CHECKING:
    from hedgerow.results import Result
    from hedgerow.tables.compare import Choice, Ranking


def combine_table(
    frame: Any = None,
    *,
    rule: str | Rule | None = None,
    outcomes: Any = None,
    state: str | PathLike[str] | None = None,
    dry_run: bool = False,
    reissue: bool = False,
    threads: int | None = None,
    time: Names = None,
    expert: str | None = None,
    forecast: str | None = None,
    outcome: str | None = None,
    series: Names = None,
    item: Names = None,
    target_time: Names = None,
    known: str | None = None,
    level: str | None = None,
    category: str | None = None,
    threshold: str | None = None,
    sample: str | None = None,
    pool: Names = None,
    context: Names = None,
    row_weight: str | None = None,
    as_of: str | None = None,
    round: str | timedelta | None = None,
    latest: bool | None = None,
    delay: int | str | timedelta | None = None,
    loss: str | Loss | None = None,
    intervals: float | Sequence[float] | None = None,
    shadow: Names = None,
    min_experts: int | None = None,
    columns: Names = None,
    odds: bool | None = None,
    experts: Names = None,
    ignore: Names = None,
    keep: Names = None,
    missing: float | str | Sequence[float | str] | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    first_hour: int | None = None,
    decimal: str | None = None,
    sheet: Names = None,
    encoding: str | None = None,
    **misspelt: Never,
) -> "Result":
    """Combine the forecasts in a pandas, polars, pyarrow or Spark table, round by round.

    A table is long if it has an `expert` role. Otherwise it is wide, and every column without a
    role is an expert. A column that carries a role's name needs no argument, and neither does a
    Nixtla cross-validation table.

    Args:
        frame: The forecasts: a table, or paths such as "runs/{expert}/*.csv". With `state`, a run
            that brings only outcomes may leave them out.
        rule: What sets the weights: a rule from `hr.rules`, or its name. By default "auto".
        outcomes: The outcomes, if `frame` does not hold them: a table, a column or paths.
        state: An SQLite file to go on from, and to add this table to. It remembers the options.
        dry_run: With `state`, give the results and leave the state as it is.
        reissue: With `state`, replace each series' latest round, if it has had no outcome.
        threads: How many threads share the series. The result does not depend on it.
        time: When a forecast was issued: one column, or several such as year and quarter.
        expert: Who forecast, in a long table.
        forecast: What they said, in a long table.
        outcome: What happened.
        series: What names separate problems, each with its own weights.
        item: What tells apart the forecasts of one round, which share weights.
        target_time: The time being forecast: one column, or several.
        known: The earliest `time` at which a row's outcome may be used. Null means never.
        level: The quantile level of a forecast.
        category: The class whose probability a forecast is.
        threshold: The value that a forecast is the probability of not exceeding.
        sample: The name of a draw. An expert's draws of one name make a path across the items.
        pool: What groups the series that may learn from one another.
        context: What is known of an item when it is forecast and may change whom to trust, such
            as a promotion, the weather or the horizon.
        row_weight: How much an item counts in learning and in scores, such as its price.
        as_of: When an outcome's value was published.
        round: A duration, such as "1d", whose rows form one round.
        latest: Whether a round takes each expert's latest forecast of an item, or else has its
            times as items. By default it does if there is a target, or the times are not shared.
        delay: How long until an outcome may be used: rounds, a duration, or a column of either.
        loss: By default pinball with levels, log with categories, and otherwise square.
        intervals: Percentages, such as [80, 95]. Each adds the two ends of an interval that should
            cover that share of the outcomes, such as `combined-lo-80` and `combined-hi-80`.
        shadow: Experts on trial. They are scored, but get no weight and change no forecast.
        min_experts: An item that fewer experts forecast gets no result.
        columns: A pattern for the headers of the forecasts, such as "{expert}_q{level}".
        odds: Whether the forecasts are decimal odds.
        experts: The only experts to combine.
        ignore: Columns, or experts, to leave out.
        keep: Columns to pass through to the result.
        missing: Codes that mean "no value". An empty list says that there are none.
        time_format: How times are written, such as "%d/%m/%Y".
        time_zone: The zone of the local clock, such as "Europe/Berlin".
        first_hour: Whether a column of hours counts from 0 or from 1, if its values do not show.
        decimal: The decimal mark, for numbers such as 1,234 that read both ways.
        sheet: The sheets that hold the forecasts, where `frame` is a workbook's path.
        encoding: The encoding of text files, if it is not UTF-8, UTF-16 or Windows-1252.

    Example:
        >>> import polars as pl
        >>> sales = pl.DataFrame({"arima": [10, 11], "gbm": [20, 21], "sold": [12, None]})
        >>> combine_table(sales, outcome="sold", rule="mean").pending.rows()
        [(16.0, None)]
    """
    given = {name: value for name, value in locals().items() if name in Options.__annotations__}
    options = Options.of(given | misspelt)
    if reissue and state is None:
        raise InputError("reissue replaces a round of a stored state. Name its file with state=.")
    if any(type(table).__module__.startswith("pyspark.pandas.") for table in (frame, outcomes)):
        raise InputError(
            "A pandas-on-Spark frame must be made a Spark frame first. Pass frame.to_spark(), or "
            "frame.reset_index().to_spark() if its index holds keys."
        )
    if type(frame).__module__.startswith("pyspark.sql."):
        from hedgerow.integrations import spark

        given |= {"rule": rule, "outcomes": outcomes, "state": state, "threads": threads}
        return spark.combine_table(frame, **given)  # type: ignore[return-value]
    # A stream has no use for polars, so it is imported only here.
    from hedgerow.files.loading import UNSAID, FileOptions, load
    from hedgerow.sample_results import result_of
    from hedgerow.store.daily.run import feeding, remembered
    from hedgerow.tables.prepared import prepare

    refuse_stalled_polars()
    mark, usual = (None, UNSAID) if state is None else remembered(state)
    options = replace(options, decimal=decimal or mark)
    files = FileOptions(several(sheet), (), encoding)
    frame, outcomes, options, notes = load(frame, outcomes, options, files, usual)
    if state is None:
        rule = rules.resolve("auto" if rule is None else rule)
        result = result_of(prepare(frame, options, outcomes, pooled=rule.pools), rule, threads)
    else:
        run = feeding(
            state, frame, outcomes, options, rule, threads, files, dry_run=dry_run, reissue=reissue
        )
        with run as result:
            pass
    result.prepared = replace(result.prepared, notes=(*notes, *result.prepared.notes))
    return result


def compare(
    frame: Any,
    *,
    rules: "Choice | None" = None,
    switches: int = 5,
    outcomes: Any = None,
    threads: int | None = None,
    sheet: Names = None,
    encoding: str | None = None,
    **options: Any,
) -> "Ranking":
    """Rank every suitable rule, the baselines and the oracles on a table.

    The table, `outcomes` and `options` are those of `combine_table`. `rules` narrows the field to
    some names or rule objects, or to a mapping from your labels to them; the default, the mean, the
    median and the oracles always take part. `switches` limits the best sequence of each series.
    """
    from hedgerow.files.loading import FileOptions, load
    from hedgerow.tables.compare import contenders, rank
    from hedgerow.tables.prepared import prepare

    refuse_stalled_polars()
    files = FileOptions(several(sheet), (), encoding)
    frame, outcomes, settled, notes = load(frame, outcomes, Options.of(options), files)
    prepared = prepare(frame, settled, outcomes)
    prepared = replace(prepared, notes=(*notes, *prepared.notes))
    ranking = rank(prepared, contenders(prepared, rules, switches, threads))
    return replace(ranking, table=prepared.restore(ranking.table))
