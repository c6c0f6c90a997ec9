"""Toolchains, one module each. The names here are all that another package's back end needs."""

from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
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
    "Expression",
    "Finished",
    "Kernel",
    "Report",
    "Skip",
    "StudyError",
    "UnavailableError",
    "WrongError",
    "run_tool",
]
