"""Forecasts that are samples.

The engine sees each sample as a few of its quantiles, whose mean pinball loss is close to half its
CRPS. The weights that it returns then say how many of each expert's draws go into the result.
"""
