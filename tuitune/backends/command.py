"""Any toolchain with a command line: one shell command to build, and one to measure."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tuitune.backends import (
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
from tuitune.backends.inputs import matching_files
from tuitune.backends.named_files import NamedFiles
from tuitune.backends.overrides import refuse_reported_overrides
from tuitune.backends.programs import describe_program
from tuitune.model.errors import StudyError
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.file_watch import watch
from tuitune.workers.child.tools import Finished, last_line, run_tool
from tuitune.workers.child.tracing.footprint import Footprint
from tuitune.workers.child.tracing.trace import Trace
from tuitune.workers.child.tracing.watch import BuildWatch

# Automake's convention for a test that does not apply.
SKIP_STATUS = 77
TIME_UNITS_S = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}
MAX_REPORTED_SAMPLES = 100_000
_STARTED = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w/][\w./+-]*)")


@dataclass
class CommandOptions:
    # The shell command that measures. {NAME} is a parameter, a workload's value, artifact, study_dir or device.
    benchmark: str
    # The shell command that builds {artifact}.
    compile: str = ""
    # Globs of the files that the commands read. Without them nothing is cached.
    inputs: list[str] = field(default_factory=list)
    # A regular expression for each metric, or for time_s, time_ms, time_us or time_ns.
    patterns: dict[str, str] = field(default_factory=dict)
    # Programs without which nothing can be built.
    compile_needs: list[str] = field(default_factory=list)
    # Programs without which nothing can be measured.
    benchmark_needs: list[str] = field(default_factory=list)


class CommandBackend(Backend):
    Options = CommandOptions
    options: CommandOptions
    build_options = ("compile", "inputs", "compile_needs", "benchmark_needs")
    takes_harness = False
    reports_any_metric = True
    external = True
    # It traces its builds itself, to fall back on what the command names.
    tracing = "none"
    variables = ()

    def __init__(self, options: CommandOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.builds = bool(options.compile)
        self.cacheable = bool(options.inputs)

    def files(self) -> list[str]:
        return matching_files(self.options.inputs, self.study_dir, "command.inputs")

    def measuring_files(self) -> list[str]:
        return self.files()

    def validate(self, names: Sequence[str]) -> None:
        if self._template("compile", names).uses("device"):
            raise StudyError(f"'command.compile' = '{self.options.compile}': a build has no {{device}}")
        self._template("benchmark", names)
        for name, pattern in self.options.patterns.items():
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise StudyError(f"'command.patterns.{name}' = '{pattern}': {error}") from None

    def metric_names(self) -> Sequence[str]:
        return [name for name in self.options.patterns if name not in TIME_UNITS_S]

    def toolchain(self) -> dict[str, str]:
        self._needed = _require(self.options.compile_needs, "compile")
        self._watch = BuildWatch(self.study_dir)
        programs = {word: shutil.which(word) for word in _STARTED.findall(self.options.compile)}
        programs.update(zip(self.options.compile_needs, self._needed))
        return {"built on": cpu_identity(), **{name: describe_program(path) for name, path in programs.items() if path}}

    def build(self, candidate: Candidate) -> Built:
        values = {**candidate.workload, **candidate.params}
        template, benchmark = (self._template(key, list(values)) for key in ("compile", "benchmark"))
        command = self._expand(template, candidate)
        named = NamedFiles(command, candidate.directory, self.study_dir)
        # In case it is killed.
        watch.declare(replace(candidate, dependencies=named.inputs()))
        try:
            finished = self._watch.build(candidate, lambda: _compile(command, candidate))
        finally:
            if not candidate.knows_dependencies:
                candidate.dependencies += [*named.inputs(), *self._needed]
                candidate.written += [*named.changed(), *named.redirected_to()]
        if template.uses("artifact") and not candidate.artifact.exists():
            raise CandidateError("The compile command succeeded, but made no {artifact}")
        if candidate.appended:
            # What the benchmark reads is no log.
            needed = NamedFiles(self._expand(benchmark, candidate), candidate.directory, self.study_dir).inputs()
            candidate.appended = [name for name in candidate.appended if str(self.study_dir / name) not in needed]
        return Built(_last_json_object(finished.stdout) or {}, benchmark.expand(values))

    def open(self, device: str) -> dict[str, str]:
        _require(self.options.benchmark_needs, "benchmark")
        return {}

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        template = self._template("benchmark", [*candidate.workload, *candidate.params])
        command = self._expand(template, candidate)
        return _Command(command, candidate, self.study_dir, self.options.patterns, self.needs_time)

    def _template(self, key: str, names: Sequence[str]) -> CommandTemplate:
        return CommandTemplate(getattr(self.options, key), [*names, *PATH_PLACEHOLDERS], f"'command.{key}' =")

    def _expand(self, template: CommandTemplate, candidate: Candidate) -> str:
        paths = {"artifact": candidate.artifact, "study_dir": self.study_dir, "device": candidate.device}
        return template.expand({**candidate.workload, **candidate.params, **paths})


def _compile(command: str, candidate: Candidate) -> Finished:
    finished = run_tool(command, cwd=candidate.directory)
    refuse_reported_overrides(f"{finished.stderr}\n{finished.stdout}", candidate.params)
    return _checked(finished)


def _checked(finished: Finished) -> Finished:
    if finished.status == SKIP_STATUS:
        raise Skip(last_line(finished.stderr) or last_line(finished.stdout) or f"Exit status {SKIP_STATUS}")
    if finished.status and (_last_json_object(finished.stdout) or {}).get("correct") is False:
        raise _wrong(finished)
    finished.raise_for_status()
    return finished


def _require(programs: list[str], lane: str) -> list[str]:
    """Returns their paths."""
    paths = []
    for program in map(os.path.expandvars, programs):
        if not (path := shutil.which(program)):
            raise UnavailableError(f"'{program}' was not found, and 'command.{lane}_needs' names it. Install it.")
        paths.append(path)
    return paths


class _Command(Kernel):
    self_timed = True

    def __init__(
        self, command: str, candidate: Candidate, study_dir: Path, patterns: dict[str, str], needs_time: bool
    ) -> None:
        super().__init__(self._keep_output, timed=lambda: _checked(self._run()))
        self._command, self._candidate, self._study_dir = command, candidate, study_dir
        self._patterns, self._needs_time = patterns, needs_time
        self._named = NamedFiles(command, candidate.directory, study_dir)
        candidate.dependencies = self._named.inputs()
        # In case it is killed.
        watch.declare(candidate)

    def close(self) -> None:
        self._candidate.dependencies = self._named.inputs()
        self._candidate.written += self._named.redirected_to()

    def _run(self) -> Finished:
        return run_tool(self._command, cwd=self._candidate.directory)

    def _keep_output(self) -> None:
        self._finished = _checked(self._run_traced() if self._candidate.traced else self._run())

    def _run_traced(self) -> Finished:
        with Trace() as trace:
            finished = self._run()
        if trace.accesses.hindered:
            finished = self._run()
        footprint = Footprint(trace.accesses, self._study_dir, self._candidate.directory)
        # With a gap in the trace, what changed meanwhile is the best that is known.
        self._candidate.written += [*footprint.written, *(self._named.changed() if footprint.gap else ())]
        return finished

    def report(self) -> Report:
        printed = _last_json_object(self._finished.stdout)
        values = {**self._matches(), **(printed or {})}
        correct = values.pop("correct", None)
        if correct is not None and correct not in (True, 1):
            raise _wrong(self._finished)
        samples_s = _reported_times_s(values)
        if samples_s or printed is not None:
            return Report(samples_s, values, checked=correct is not None)
        for name in self._patterns.keys() & TIME_UNITS_S:
            raise CandidateError(f"Nothing in the output matches the pattern for {name}: {self._patterns[name]}")
        return Report([] if self._patterns and not self._needs_time else None, values, checked=correct is not None)

    def _matches(self) -> dict[str, Any]:
        values = {}
        for name, pattern in self._patterns.items():
            for stream in (self._finished.stderr, self._finished.stdout):
                for match in list(re.finditer(pattern, stream, re.MULTILINE))[-1:]:
                    text = next((group for group in match.groups() if group is not None), match[0])
                    try:
                        values[name] = float(text)
                    except ValueError:
                        raise CandidateError(f"The pattern for {name} matched '{text}', which is no number") from None
        return values


def _wrong(finished: Finished) -> WrongError:
    detail = last_line(finished.stderr)
    return WrongError('The command reported "correct": false' + (f": {detail}" if detail else ""))


def _last_json_object(stdout: str) -> dict[str, Any] | None:
    for line in reversed(stdout.split("\n")):
        if line.lstrip().startswith("{"):
            try:
                # printf spells these in a way that JSON does not have.
                found: dict[str, Any] = json.loads(re.sub(r"(?<=[:,\[ ])-?(?:nan|inf)\b", "NaN", line))
            except (ValueError, RecursionError):
                continue
            return found
    return None


def _reported_times_s(values: dict[str, Any]) -> list[float]:
    """Takes the times out of `values`."""
    singles = [([values.pop(name)], unit_s) for name, unit_s in TIME_UNITS_S.items() if name in values]
    many = values.pop("times_s", None)
    times, unit_s = (many, 1.0) if many is not None else singles[0] if singles else ([], 1.0)
    if times == [None]:
        return []
    for time in times if isinstance(times, list) else [[times]]:
        if isinstance(time, bool) or not isinstance(time, (int, float)) or not 0 < time < math.inf:
            raise CandidateError(f"The command reported a time of {time!r:.60}, which is not a number above 0")
    return [time * unit_s for time in times[:MAX_REPORTED_SAMPLES]]
