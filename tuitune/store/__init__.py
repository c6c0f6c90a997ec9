"""The run directory and the compile cache."""
