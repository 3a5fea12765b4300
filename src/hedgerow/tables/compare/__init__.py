"""Every suitable rule, the baselines and the oracles, ranked on one table."""

from hedgerow.tables.compare.ranking import Ranking, compare

__all__ = ["Ranking", "compare"]
