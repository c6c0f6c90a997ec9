"""The Python API. The `tuitune` package exports the same names."""

from tuitune.analysis.best_change import BestChange
from tuitune.analysis.comparison import Change, Comparison
from tuitune.analysis.dispatch.compromise import Compromise
from tuitune.api.runs import Run, compare, open_run
from tuitune.api.starting import run, run_async, start, tune
from tuitune.model.candidate import Candidate, Status
from tuitune.model.errors import FilterError, InputError, RunError, StudyError, TuituneError
from tuitune.model.verdict import Verdict
from tuitune.report.dispatch.dispatch import Dispatch
from tuitune.study.document import load_study, study_from_dict
from tuitune.study.schema import Benchmark, Check, Compile, Profile, Range, Roofline, Search, Select, Study, Tolerance

__all__ = [
    "Benchmark",
    "BestChange",
    "Candidate",
    "Change",
    "Check",
    "Comparison",
    "Compile",
    "Compromise",
    "Dispatch",
    "FilterError",
    "InputError",
    "Profile",
    "Range",
    "Roofline",
    "Run",
    "RunError",
    "Search",
    "Select",
    "Status",
    "Study",
    "StudyError",
    "Tolerance",
    "TuituneError",
    "Verdict",
    "compare",
    "load_study",
    "open_run",
    "run",
    "run_async",
    "start",
    "study_from_dict",
    "tune",
]
