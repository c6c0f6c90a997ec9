"""Candidates, events, verdicts and statistics: plain data, no I/O."""
