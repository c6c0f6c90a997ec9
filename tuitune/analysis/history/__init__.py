"""Analyses of many runs: which belong to the same study, and how each changed from the one before it."""
