"""Profilers, one module each. The names here are all that another package's profiler needs."""

from tuitune.model.profile import Profile
from tuitune.workers.child.backend import UnavailableError
from tuitune.workers.child.profiling.profiler import Profiler, Subject

__all__ = ["Profile", "Profiler", "Subject", "UnavailableError"]
