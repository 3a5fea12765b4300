"""The alerts of daily runs, whose statistics pass from one checkpoint to the next."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.alerts.checks import REPEATED
from hedgerow.analysis.alerts.grouping import Alert, grouped
from hedgerow.analysis.alerts.past import Past
from hedgerow.analysis.alerts.review import FINDING, Portion, review
from hedgerow.analysis.scores import Scorecard
from hedgerow.rounds.batch import EMPTY, among, places, written
from hedgerow.shapes import Flags
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.tables.alerts import Noticed
from hedgerow.tables.layout import TableLayout


class RunAlerts:
    """Gathers what is found in a run's `new` items and its `news` of outcomes, and no more."""

    def __init__(
        self, new: pl.DataFrame = EMPTY["items"], news: pl.DataFrame = EMPTY["outcomes"]
    ) -> None:
        self._new, self._news = new["id"], news["id"]
        self._findings = np.zeros(0, FINDING)

    def review(
        self, card: Scorecard, items: pl.DataFrame, learnt: Flags, before: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Take in one stage of the log. From one checkpoint's arrays, make those of the next."""
        starts = items[card.panel.item_start[:-1]]
        ahead = items.select(among(self._news)).to_series().to_numpy() & ~learnt
        portion = Portion(starts["fresh"].to_numpy(), learnt, ahead)
        findings, past = review(card, Past.from_fields(before), portion)
        findings["round"] = np.append(starts["id"].to_numpy(), -1)[findings["round"]]
        # What was ahead of an earlier stage has been used, or is ahead of this one too.
        earlier = self._findings[self._findings["round"] >= 0]
        wanted = np.isin(findings["round"], np.append(self._new.to_numpy(), -1))
        self._findings = np.concatenate([earlier, findings[wanted]])
        return past.to_fields()

    def noticed(
        self,
        layout: TableLayout,
        catalogue: Catalogue,
        shadows: Sequence[Hashable],
        *,
        is_repeat: bool,
    ) -> Noticed:
        """Nothing is said of the `shadows`, or of those who are retired."""
        findings, series = self._findings.copy(), written(catalogue.series, layout.roles.series)
        issued = findings["round"] >= 0
        findings["round"][issued] = places(
            pl.Series(findings["round"][issued]), layout.items["row"]
        )
        alerts = grouped(findings, catalogue.names, series)
        silenced = {*catalogue.retired, *shadows}
        alerts = [alert for alert in alerts if alert.expert not in silenced]
        if is_repeat:
            what = "No new forecast" if len(self._news) else "Nothing new"
            message = f"{what} was fed, so no round was issued."
            alerts.append(Alert(layout.items["time"].arg_max(), None, None, REPEATED, message))
        return Noticed.of(alerts, layout, series)
