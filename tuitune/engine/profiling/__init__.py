"""Profiling candidates: the leaders as a run goes, and any row on request."""
