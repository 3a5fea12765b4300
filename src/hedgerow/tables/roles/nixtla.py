"""The tables of statsforecast, mlforecast and neuralforecast."""

from dataclasses import replace

from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.headers import Headers, plain


def recognises(headers: Headers, options: Options) -> bool:
    """Whether this is a `cross_validation` table, and the user has not said otherwise."""
    return (
        all(headers.find(name) for name in ("unique_id", "ds", "cutoff"))
        and plain(str(options.time or "cutoff")) == "cutoff"
        and plain(str(options.target_time or "ds")) == "ds"
    )


def with_roles(headers: Headers, options: Options) -> Options:
    """The options, with the roles that the user left open filled in."""
    said_when = options.known is not None or options.delay is not None
    series, item = options.series, options.item
    if "unique_id" not in map(plain, several(item)):
        series = "unique_id" if series is None else series
        item = item if several(series) else ("unique_id", *several(item))
    return replace(
        options,
        time="cutoff",
        target_time="ds",
        series=series,
        item=item,
        outcome=options.outcome or headers.find("y"),
        known=options.known if said_when else "ds",
    )
