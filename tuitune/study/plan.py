"""A study that has been checked and is ready to run."""

import collections
import contextlib
import os
import pkgutil
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tuitune.model import plugins
from tuitune.model.candidate import BUILT_IN_NAMES, Params, Workload
from tuitune.model.errors import StudyError, suggest
from tuitune.model.objective import Objective, certain_direction
from tuitune.model.samples import STATISTIC_NAMES
from tuitune.model.text import format_point
from tuitune.study.conversion import convert
from tuitune.study.derived import DerivedMetrics
from tuitune.study.document import STUDY_FILE_NAME, mistakes_in
from tuitune.study.expressions import Expression, in_dependency_order
from tuitune.study.lists import configs_of, workloads_of
from tuitune.study.recording import Recording
from tuitune.study.schema import Range, Select, Study
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.study.space.conditions import Conditional, with_inactive_reset
from tuitune.study.space.configs import tabulate
from tuitune.study.space.points import Positions, Space
from tuitune.study.space.values import as_listed, parameters_of

if TYPE_CHECKING:
    from tuitune.workers.child.backend import Backend

TIME_NAMES = ("time_s", *STATISTIC_NAMES)
MAX_CONSTRAINT_CHARS = 50_000
RESERVED_NAMES = BUILT_IN_NAMES | {*TIME_NAMES, *PATH_PLACEHOLDERS, "true", "false"}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@contextlib.contextmanager
def _unusable_paths() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(f"cannot read '{error.filename!s:.200}': {error.strerror}") from None


def _objective_of(select: Select) -> Objective:
    if select.direction is None:
        raise StudyError(
            f"nothing says whether a higher '{select.objective}' is better. "
            """Set 'select.direction' to "max" or "min"."""
        )
    return Objective(select.objective, select.direction)


class Plan:
    """A validated study. The constructor raises StudyError for any mistake that shows without running user code."""

    def __init__(self, study: Study) -> None:
        # `written` is the study as it was given. `study` gets its defaults filled in below.
        self.written = self.study = study
        self.directory = Path(study.directory).absolute()
        self.label = study.file or "the study"
        with mistakes_in(self.label), _unusable_paths():
            backend_type: type[Backend] = plugins.load("backends", study.backend)
            self.backend = backend_type(convert(study.options, backend_type.Options, study.backend), self.directory)
            self._check_harness()
            self.files()
            self.harness_text = (self.directory / study.harness).read_text(errors="replace") if study.harness else ""
            # A text search, so that the harness is not imported. If it misses the function, the worker refuses to run.
            self.has_candidate_arguments = bool(re.search(r"^[^#\n]*\bcandidate_arguments\b", self.harness_text, re.M))
            self.recording: Recording | None = None
            self._configs: Positions | None = None
            if self.backend.recording:
                self.recording = recording = pkgutil.resolve_name(self.backend.recording)(self.backend, study.select)
                study, self.parameters = recording.complete(study), recording.parameters
            else:
                of_configs, self._configs = tabulate(configs) if (configs := configs_of(study)) else ({}, None)
                self.parameters = parameters_of(study.space, of_configs)
            self.workloads = workloads_of(study)
            self._conditionals = self._conditionals_of(study)
            select = replace(study.select, objective=study.select.objective or "time_s")
            select = replace(select, direction=select.direction or certain_direction(select.objective))
            baseline = study.baseline and self.as_candidate(study.baseline, self.workloads)
            self.study = study = replace(study, select=select, baseline=baseline, workloads=self.workloads)
            self.derived = DerivedMetrics(study)
            self._check_names()
            self.spaces = self._make_spaces()
            self.backend.validate(names := [*self.parameters, *self.workloads[0]])
            self.backend.validate_values(names, self.parameters)
            self.flags = self.backend.flags(names)
            self.without = sorted(set(study.compile.without))
            self._check_without(names)
            self._check_metrics()
            self.objective = _objective_of(select)
            self._check_baseline()
            self._check_lanes()
            self._check_cache()
            self._check_finalize()
            self._check_profilers()

    @property
    def name(self) -> str:
        stem = Path(self.study.file or STUDY_FILE_NAME).stem
        return self.study.name or (self.directory.resolve().name if stem == "study" else stem)

    @property
    def needs_time(self) -> bool:
        return not self.derived.inputs_of(self.study.select.objective).isdisjoint(TIME_NAMES)

    @property
    def run_time_parameters(self) -> list[str]:
        """The parameters that can make two candidates with the same binary run differently."""
        return [name for name in self.parameters if self.has_candidate_arguments or name in self.without]

    def files(self) -> list[str]:
        """The study's files other than `study.toml`, as paths from its folder."""
        named = [*self.backend.files(), *filter(None, [self.study.harness]), *self.study.csv_files]
        for name in named:
            if not (self.directory / name).is_file():
                raise StudyError(f"no such file: '{name}' (looked in {self.directory})")
        return sorted({os.path.normpath(name) for name in named})

    def as_candidate(self, params: Params, workloads: list[Workload]) -> Params:
        """Normalises a point that a user wrote: the space's spelling of each value, and inactive parameters reset."""
        return with_inactive_reset(as_listed(params, self.parameters), self._conditionals, workloads)

    def baseline_for(self, workload: int) -> Params | None:
        """The baseline on a workload, or None if there is none or the constraints exclude it.

        A baseline may use values that the space does not list, and then the constraints do not apply to it.
        """
        if self.study.baseline is None:
            return None
        baseline, space = {name: self.study.baseline[name] for name in self.parameters}, self.spaces[workload]
        return baseline if not space.lists(baseline) or space.allows(baseline) else None

    def recorded(self, workload: Workload, params: Params) -> dict[str, Any]:
        return self.recording.result_of(workload, params) if self.recording else {}

    def _check_harness(self) -> None:
        if self.study.harness and not self.backend.takes_harness:
            raise StudyError(f"the '{self.study.backend}' back end takes no 'harness'. Remove the key.")

    def _check_names(self) -> None:
        seen = set()
        for workload in self.workloads:
            if workload.keys() != self.workloads[0].keys() and not self.recording:
                odd = min(workload.keys() ^ self.workloads[0].keys())
                raise StudyError(f"'workloads' must all have the same keys, and only some have '{odd}'")
            if (described := repr(sorted(workload.items()))) in seen:
                raise StudyError(f"'workloads' has {format_point(workload) or 'an empty one'} twice")
            seen.add(described)
        owners = dict.fromkeys(RESERVED_NAMES, "a built-in name")
        owners |= dict.fromkeys(self.backend.metric_names(), "a metric of the back end")
        kinds = ("a parameter", self.parameters), ("a workload key", self.workloads[0])
        if self.recording:
            # The recorded results chose these names and the user cannot change them, so they are not validated.
            owners |= {name: kind for kind, names in kinds for name in names}
        for kind, names in (*(() if self.recording else kinds), ("a metric", self.derived.expressions)):
            for name in names:
                if not _NAME.fullmatch(name):
                    raise StudyError(f"'{name}' cannot name {kind}: use letters, digits and '_'")
                if name in owners:
                    raise StudyError(f"'{name}' is {kind} and also {owners[name]}. Rename it.")
                owners[name] = kind

    def _conditionals_of(self, study: Study) -> list[Conditional]:
        conditionals = {
            name: Conditional(name, each.when, self.parameters[name])
            for name, each in study.space.items()
            if isinstance(each, Range) and each.when is not None
        }
        whens = {name: each.when for name, each in conditionals.items()}
        return [conditionals[name] for name in in_dependency_order(whens)]

    def _make_spaces(self) -> list[Space]:
        if sum(map(len, self.study.constraints)) > MAX_CONSTRAINT_CHARS:
            raise StudyError(f"'constraints' can have at most {MAX_CONSTRAINT_CHARS:,} characters in all")
        constraints = [Expression(text, "constraint") for text in self.study.constraints]
        workloads = self.workloads
        in_every_workload = [key for key in workloads[0] if all(key in workload for workload in workloads)]
        for constraint in (*constraints, *(each.when for each in self._conditionals)):
            if constraint.is_list:
                raise constraint.mistake("a list is no condition. Join conditions with 'and', or quote each one.")
            if measured := constraint.names & {*TIME_NAMES, *self.derived.expressions}:
                raise constraint.mistake(f"'{min(measured)}' is a metric, and constraints apply before any is known")
            constraint.require_names([*self.parameters, *in_every_workload])
        rows_of = self.recording.rows_of if self.recording else lambda workload: self._configs
        spaces = [
            Space(self.parameters, constraints, workload, rows_of(workload), self._conditionals)
            for workload in workloads
        ]
        for space in spaces:
            if space.size.points == 0:
                alone = [each for each in constraints if (size := space.size_under([each])) and not size.points]
                quoted = " and ".join(f"'{constraint.text}'" for constraint in alone[:1] or constraints)
                where = f" for {format_point(space.workload)}" if space.workload else ""
                nothing = "nothing" if space.size.exact else "nothing in a wide search"
                raise StudyError(f"the constraints leave no candidate{where}: {nothing} satisfies {quoted}")
        return spaces

    def _check_without(self, names: list[str]) -> None:
        if self.without and not self.backend.builds:
            raise StudyError("this study builds nothing, so 'compile.without' has no meaning. Remove it.")
        for name in self.without:
            if name not in names:
                raise StudyError(
                    f"'compile.without' has '{name}', which is no parameter or workload key. {suggest(name, names)}"
                )
            if self.backend.needs_to_build(name, names):
                raise StudyError(f"'compile.without' has '{name}', but [{self.study.backend}] uses it for the build")
            if name in self.parameters and not (self.has_candidate_arguments or self.backend.loads_with(name, names)):
                how = "with candidate_arguments() in the harness" if self.backend.takes_harness else "to the benchmark"
                raise StudyError(f"with '{name}' in 'compile.without', nothing gets its value. Pass it {how}.")

    def _check_metrics(self) -> None:
        study = self.study
        if "objective" in study.metrics and study.select.objective != "objective":
            raise StudyError("'metrics.objective' chooses nothing. Put it under [select], or rename the metric.")
        metrics = [*TIME_NAMES, *self.derived.expressions, *self.backend.metric_names()]
        metrics += self.recording.metric_names if self.recording else []
        # What a command or a profiler reports is known only once it has run.
        if not self.backend.reports_any_metric and not re.search(r"\bprofile\b", self.harness_text):
            for expression in self.derived.expressions.values():
                expression.require_names([*self.parameters, *self.workloads[0], *metrics])
            if (objective := study.select.objective) not in metrics:
                raise StudyError(f"'select.objective' names no metric: '{objective}'. {suggest(objective, metrics)}")
        for workload in (self.workloads[0], self.workloads[-1]):
            for end in (0, -1):
                self.derived.try_out({**workload, **{name: each[end] for name, each in self.parameters.items()}})

    def _check_baseline(self) -> None:
        if (baseline := self.study.baseline) is None:
            return
        for name in baseline:
            if name not in self.parameters:
                raise StudyError(f"unknown parameter '{name}' in 'baseline'. {suggest(name, self.parameters)}")
        for name in self.parameters:
            if name not in baseline:
                raise StudyError(f"'baseline' needs a value for '{name}'")
        if all(self.baseline_for(index) is None for index in range(len(self.spaces))):
            names = {**self.workloads[0], **baseline}
            broken = next(each for each in self.spaces[0].constraints if not each(names))
            raise broken.mistake("it excludes the baseline")

    def _check_lanes(self) -> None:
        study = self.study
        for key, lane in (("compile", study.compile), ("benchmark", study.benchmark)):
            if lane.python and not self.interpreter(lane.python):
                raise StudyError(f"'{key}.python': no such program: '{lane.python}'")
            for name in lane.env:
                if not _NAME.fullmatch(name):
                    raise StudyError(f"'{key}.env': '{name}' cannot name a variable")
        for device, count in collections.Counter(map(str, study.benchmark.devices)).items():
            if count > 1 or not device:
                raise StudyError(f"'benchmark.devices' has '{device}' twice, or an empty name")
        if study.benchmark.device_env and not _NAME.fullmatch(study.benchmark.device_env):
            raise StudyError(f"'benchmark.device_env': '{study.benchmark.device_env}' cannot name a variable")

    def _check_cache(self) -> None:
        if self.study.benchmark.cache == "warm":
            return
        if not self.backend.takes_harness or self.backend.external:
            raise StudyError(
                f"'benchmark.cache' cannot reach the data of the '{self.study.backend}' back end. Remove it."
            )
        if self.backend.default_devices:
            raise StudyError(
                "'benchmark.cache' is for kernels on the CPU. For cuda and triton, set `flush_l2` instead."
            )

    def _check_finalize(self) -> None:
        study = self.study
        if study.select.finalize:
            names = [*self.parameters, *self.workloads[0], *PATH_PLACEHOLDERS]
            CommandTemplate(study.select.finalize, names, "'select.finalize' =")

    def _check_profilers(self) -> None:
        for name in self.study.profile.use or ():
            if name not in (known := plugins.registered("profilers")):
                raise StudyError(f"unknown profiler '{name}' in 'profile.use'. {suggest(name, known)}")

    def interpreter(self, written: str) -> str | None:
        """A path is relative to the study; a bare name is looked up on PATH."""
        expanded = os.path.expanduser(written)  # noqa: PTH111  Path's raises for an unknown user.
        return shutil.which(str(self.directory / expanded) if "/" in written else written)
