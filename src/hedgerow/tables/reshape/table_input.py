"""What the steps pass along."""

from typing import NamedTuple

import polars as pl

from hedgerow.tables.options import Options
from hedgerow.tables.roles.headers import Headers


class TableInput(NamedTuple):
    """The forecasts, the outcomes if they come apart, and what the user said about them."""

    frame: pl.DataFrame
    outcomes: pl.DataFrame | None
    options: Options
    notes: tuple[str, ...] = ()
    """What was skipped or chosen on the way here."""

    def noting(self, note: str) -> "TableInput":
        return self._replace(notes=(*self.notes, note))

    def column(self, role: str) -> str | None:
        """The forecasts' column that was given this role, or else carries its name."""
        return Headers(self.frame.columns).find(str(getattr(self.options, role) or role))
