"""Catching a fork as it crashes or hangs, and reading where it was."""
