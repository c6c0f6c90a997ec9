"""Profiling candidates: the leaders during a run, and any row on request."""
