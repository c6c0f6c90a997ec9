"""Runnable studies, for `demo` and `init`."""
