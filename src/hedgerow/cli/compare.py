"""`hedgerow compare`: would another rule really have done better?"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hedgerow.cli import terminal
from hedgerow.cli.flags import METHOD, Destination, File, TableFlags, Threads, split_names
from hedgerow.reportable import check_report

if TYPE_CHECKING:
    from hedgerow.analysis.contests import Contest
    from hedgerow.tables.compare import Ranking


def compare(
    *files: File,
    table: TableFlags = TableFlags(),
    rules: Annotated[list[str] | None, Parameter(group=METHOD, metavar="NAME,NAME")] = None,
    switches: Annotated[int, Parameter(group=METHOD, metavar="N")] = 5,
    threads: Threads = None,
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    report: Destination = None,
) -> None:
    """Rank every suitable rule, the baselines and the oracles on a table.

    Args:
        files: CSV, Excel, Parquet, Arrow or JSON Lines. Several are stacked. - is standard input.
        rules: Try only these, beside the default, the mean, the median and the oracles.
        switches: How often the best sequence of each series may change expert. By default 5.
        threads: How many threads to use. By default, one for each core.
        output: Write the ranking, in the extension's format. - is CSV on standard output.
        report: Write a page on the ranking and the default's run, as one .html file.
    """
    from hedgerow.cli.running import load, prepare_input
    from hedgerow.cli.summary import show_reading
    from hedgerow.files.writing import Outputs
    from hedgerow.results import Result
    from hedgerow.tables.compare import contenders, rank

    sources = [*files, *(table.outcomes or ())]
    check_report(report)
    with Outputs(tables=[output], others=[report], inputs=sources) as outputs:
        with terminal.showing_progress() as bar:
            inputs = load(files, table)
            prepared = prepare_input(inputs)
            field = list(contenders(prepared, split_names(rules), switches, threads))
            show_reading(prepared, [*inputs.notes, *prepared.notes])
            comparison = rank(prepared, bar.track(field, description="Comparing"))
            if report:
                from hedgerow.report.commands import page_of

                default = Result(prepared, threads=threads)
                page_of(default, files, inputs.notes, comparison).write(report, outputs)
        if output:
            outputs.write(comparison.table, output)
    _show(comparison, switches)
    if receipt := outputs.receipt():
        terminal.say(receipt)


def _show(comparison: "Ranking", switches: int) -> None:
    from hedgerow.tables.wording import counted

    terminal.heading(f"Mean {comparison.prepared.loss.name} loss, least first")
    rows = [
        (name, loss, *_changes(comparison.contests[name], low is not None), verdict)
        for name, loss, low, verdict in comparison.table["name", "loss", "low", "verdict"].rows()
    ]
    terminal.show_table(("", "loss", "against auto", "95% interval", ""), rows)
    terminal.say()
    advice = [f"Try --rule {name} with combine." for name in comparison.winners[:1]]
    terminal.say(" ".join([comparison.conclusion, *advice]))
    terminal.say(
        "Hindsight rows saw the outcomes first, so they are yardsticks that no rule can promise. "
        f"best-sequence may switch {counted(switches, 'time')} in each series."
    )
    for omission in comparison.omissions:
        terminal.say(omission, style="dim")


def _changes(contest: "Contest", with_interval: bool) -> tuple[str, str]:
    """The change from the default's loss, and its interval."""
    if contest.finding == "same":
        return "", ""
    if not contest.reference:
        return f"{contest.difference:+.3g}", ""
    change, low, high = (
        f"{share:+.2%}" if abs(share) < 1000 else f"{100 * share:+.1e}%"
        for share in (contest.change, *contest.interval)
    )
    return change, f"{low} to {high}" if with_interval else ""
