"""Users' tables to rounds, and results back.

A table passes through these stages, and the other modules serve them:

    frames    pandas, polars or pyarrow to polars
    reshape   other layouts to a long or a wide table
    roles     which column is what
    rows      its items, outcomes and forecasts, parsed and checked
    timing    when each outcome may be used
    packing   the engine's panel
    layout    the engine's numbers, back beside the user's keys
"""
