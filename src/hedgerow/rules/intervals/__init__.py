"""Calibrated intervals around any forecast."""
