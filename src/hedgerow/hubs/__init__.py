"""Forecast hubs in the hubverse layout: https://hubverse.io."""
