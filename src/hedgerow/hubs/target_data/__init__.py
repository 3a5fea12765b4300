"""The target-data folder: what happened, and when each round could know it."""
