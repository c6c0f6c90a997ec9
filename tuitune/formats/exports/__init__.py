"""A run's rows, written for other programs. Each format's writer is `write` in the module `to_<format>`."""

from collections.abc import Callable

SamplesOf = Callable[[int], list[float]]
