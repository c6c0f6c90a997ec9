"""The list of runs, and the comparison of two."""
