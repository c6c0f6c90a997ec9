"""Choosing and ordering a run's rows: fields, filters, completion and selection."""
