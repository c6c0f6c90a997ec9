"""Toolchains, one module each. The names here are all that another package's back end needs."""

from tuitune.workers.child.backend import (
    Arguments,
    Backend,
    Built,
    Candidate,
    CandidateError,
    Kernel,
    Report,
    Skip,
    UnavailableError,
    WrongError,
)
from tuitune.workers.child.tools import Finished, run_tool

__all__ = [
    "Arguments",
    "Backend",
    "Built",
    "Candidate",
    "CandidateError",
    "Finished",
    "Kernel",
    "Report",
    "Skip",
    "UnavailableError",
    "WrongError",
    "run_tool",
]
