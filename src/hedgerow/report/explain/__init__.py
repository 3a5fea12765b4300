"""Why a forecast moved: a `choice` of forecasts, their `numbers`, and the `explanation`."""
