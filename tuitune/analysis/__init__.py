"""Analyses of a run's results. Each takes a table and returns plain data."""
