"""A benchmark worker: the harness, the arguments, the check and the timing."""
