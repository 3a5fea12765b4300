"""A table's items, forecasts and outcomes, parsed and in order."""
