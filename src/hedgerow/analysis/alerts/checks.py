"""What is measured in each round, and what is said when a measure is far beyond its past."""

from typing import NamedTuple


class Check(NamedTuple):
    kind: str
    floor: float
    """No measure up to this is odd, however calm the past was."""
    margin: float
    """An odd measure is this many times the largest of the recent past."""
    sentence: str
    """It may quote the `expert`, what was `seen`, and what was `usual`."""


#: Of the checks that one expert fails in one round, only the first is told.
CHECKS = (
    Check("newcomer", 0.5, 2, "{expert} is new among the experts"),
    Check("absent", 0.5, 2, "{expert} gave no forecast"),
    Check("flat", 0.2, 2, "{expert} forecast nothing but 0"),
    Check("flat", 0.2, 2, "{expert} forecast {seen} for every item"),
    Check("wild", 0, 10, "{expert} forecast about {seen}, far more than it usually does"),
    Check("wild", 0, 30, "{expert} forecast about {seen}, far less than it usually does"),
    Check("stale", 0.2, 2, "{expert} repeated its last forecast exactly"),
    Check("wild", 0, 6, "{expert} was {seen} away from the others, who said about {usual}"),
    Check("short", 0.06, 2, "{expert} gave only {seen} of the round's {usual} forecasts"),
    # Those of a series.
    Check("absent", 0.9, 2, "Only {seen} of the usual {usual} experts took part"),
    Check("short", 0.06, 2, "The round has only {seen} of the usual {usual} items"),
    Check("overdue", 0.125, 2, "No new outcome has come"),
    Check("flat", 0.2, 2, "The new outcomes are nothing but 0"),
    Check("wild", 0, 5, "The new outcomes are {seen} away from forecasts of about {usual}"),
    Check("shifted", 0, 3, "The outcomes have moved away from the forecasts, by {seen}"),
    Check("behind", 1 / 3, 1, "The combination has lately done much worse than the plain mean"),
    # That of the whole table.
    Check("short", 0.9, 2, "Only {seen} of the usual {usual} series were forecast"),
    # What needs no past.
    Check(
        "withheld", 0, 1, "Too few experts took part, so {seen} of {usual} items got no forecast"
    ),
)
NEW, ABSENT, ZERO, FLAT, LARGE, SMALL, STALE, FAR, PARTIAL = range(9)
FEW_EXPERTS, FEW_ITEMS, OVERDUE, ZERO_OUTCOMES, FAR_OUTCOMES, SHIFTED, BEHIND = range(9, 16)
FEW_SERIES, WITHHELD = range(16, 18)

#: Of a run that was fed nothing new. It has no round to check.
REPEATED = "repeated"
KINDS = (*dict.fromkeys(check.kind for check in CHECKS), REPEATED)
