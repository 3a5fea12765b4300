"""The model-output folder: who forecast what, and which of it can be used."""
