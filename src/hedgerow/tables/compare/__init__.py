"""Every suitable rule, the baselines and the oracles, ranked on one table."""
