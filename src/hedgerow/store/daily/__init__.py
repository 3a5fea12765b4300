"""Daily runs: tables that go on from a state file. `run` is the place to start."""
