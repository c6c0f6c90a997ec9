"""Any toolchain with a command line: one shell command to build, and one to measure."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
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
from tuitune.model.errors import StudyError
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.tools import Finished, last_line, run_tool

# Automake's convention for a test that does not apply.
SKIP_STATUS = 77
TIME_UNITS_S = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}
MAX_REPORTED_SAMPLES = 100_000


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

    def __init__(self, options: CommandOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.builds = bool(options.compile)
        self.cacheable = bool(options.inputs)

    def files(self) -> list[str]:
        return matching_files(self.options.inputs, self.study_dir, "command.inputs")

    def measuring_files(self) -> list[str]:
        """A script may read any input, so only those that the compile command alone names are left out."""
        compiled = re.findall(r"\{study_dir\}/([^\s;&|<>()]+)", self.options.compile)
        return [name for name in self.files() if name not in compiled or Path(name).name in self.options.benchmark]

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
        needed = _require(self.options.compile_needs, "compile")
        facts = {"built on": cpu_identity(), **_program_identities(";".join([self.options.compile, *needed]))}
        for name in re.findall(r"\$\{?(\w+)", self.options.compile):
            if name in os.environ and name not in ("TMPDIR", "PWD"):
                # Hashed, since it may be a secret.
                facts[f"${name}"] = hashlib.sha256(os.fsencode(os.environ[name])).hexdigest()[:8]
        return facts

    def build(self, candidate: Candidate) -> Built:
        values = {**candidate.workload, **candidate.params}
        template = self._template("compile", list(values))
        finished = self._run(template, candidate)
        if template.uses("artifact") and not candidate.artifact.exists():
            raise CandidateError("The compile command succeeded, but made no {artifact}")
        launch = self._template("benchmark", list(values)).expand(values)
        return Built(_last_json_object(finished.stdout) or {}, launch)

    def open(self, device: str) -> dict[str, str]:
        _require(self.options.benchmark_needs, "benchmark")
        return {}

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        template = self._template("benchmark", [*candidate.workload, *candidate.params])
        return _Command(lambda: self._run(template, candidate), self.options.patterns, self.needs_time)

    def _template(self, key: str, names: Sequence[str]) -> CommandTemplate:
        return CommandTemplate(getattr(self.options, key), [*names, *PATH_PLACEHOLDERS], f"'command.{key}' =")

    def _run(self, template: CommandTemplate, candidate: Candidate) -> Finished:
        paths = {"artifact": candidate.artifact, "study_dir": self.study_dir, "device": candidate.device}
        command = template.expand({**candidate.workload, **candidate.params, **paths})
        finished = run_tool(command, cwd=candidate.directory)
        if finished.status == SKIP_STATUS:
            raise Skip(last_line(finished.stderr) or last_line(finished.stdout) or f"Exit status {SKIP_STATUS}")
        if finished.status and (_last_json_object(finished.stdout) or {}).get("correct") is False:
            raise _wrong(finished)
        finished.raise_for_status()
        return finished


def _require(programs: list[str], lane: str) -> list[str]:
    programs = [os.path.expandvars(program) for program in programs]
    for program in programs:
        if not shutil.which(program):
            raise UnavailableError(f"'{program}' was not found, and 'command.{lane}_needs' names it. Install it.")
    return programs


def _program_identities(command: str) -> dict[str, str]:
    """The size and date of each program on PATH that a command starts, so that an upgrade shows."""
    words = re.findall(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w./+-]+)", command)
    programs = {word: Path(found).stat() for word in words if word[0] != "." and (found := shutil.which(word))}
    return {word: f"{stat.st_size} bytes, modified at {stat.st_mtime:.3f}" for word, stat in programs.items()}


class _Command(Kernel):
    self_timed = True

    def __init__(self, run: Any, patterns: dict[str, str], needs_time: bool) -> None:
        super().__init__(self._keep_output, timed=run)
        self._run, self._patterns, self._needs_time = run, patterns, needs_time

    def _keep_output(self) -> None:
        self._finished: Finished = self._run()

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
