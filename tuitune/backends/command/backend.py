"""Any toolchain with a command line: one shell command to build, and one to measure."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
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
)
from tuitune.backends.command.leftovers import MadeFiles, own_children, wait_for_background
from tuitune.backends.command.named_files import NamedFiles
from tuitune.backends.command.output import TIME_UNITS_S, Output
from tuitune.backends.command.project import ProjectCopy, entries_of
from tuitune.backends.flags import are_flags, definitions_for, refuse_joined_flags
from tuitune.backends.inputs import matching_files
from tuitune.backends.overrides import refuse_reported_overrides
from tuitune.backends.programs import describe_program
from tuitune.model.causes import last_line
from tuitune.model.errors import StudyError
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.reads.file_watch import watch
from tuitune.workers.child.tools import Finished, run_script
from tuitune.workers.child.tracing.footprint import Footprint
from tuitune.workers.child.tracing.trace import Trace
from tuitune.workers.child.tracing.watch import BuildWatch

# Automake's convention for a test that does not apply.
SKIP_STATUS = 77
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
    # A shell command that runs, untimed, before each run of `benchmark`.
    prepare: str = ""
    # A regular expression. Output of `benchmark` or `prepare` that matches makes the row wrong.
    wrong_pattern: str = ""
    # A folder. `compile` runs in a copy of it, where `tuitune-build` drives make or CMake.
    project: str = ""


class CommandBackend(Backend):
    Options = CommandOptions
    options: CommandOptions
    build_options = ("compile", "project", "inputs", "compile_needs", "benchmark_needs")
    takes_harness = False
    reports_any_metric = True
    external = True
    # This back end traces its own builds, so that it can fall back on the files that the command names.
    tracing = "none"
    variables = ()

    def __init__(self, options: CommandOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.builds = bool(options.compile)
        self.cacheable = bool(options.inputs or options.project)

    def files(self) -> list[str]:
        return matching_files(self.options.inputs, self.study_dir, "command.inputs")

    def measuring_files(self) -> list[str]:
        return self.files()

    def validate(self, names: Sequence[str]) -> None:
        if self._template("compile", names).uses("device"):
            raise StudyError(f"'command.compile' = '{self.options.compile}': a build has no {{device}}")
        self._check_project()
        self._template("benchmark", names)
        self._template("prepare", names)
        patterns = {f"patterns.{name}": pattern for name, pattern in self.options.patterns.items()}
        for key, pattern in {**patterns, "wrong_pattern": self.options.wrong_pattern}.items():
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise StudyError(f"'command.{key}' = '{pattern}': {error}") from None
        if (pattern := self.options.wrong_pattern) and re.search(pattern, "") and re.search(pattern, "\0"):
            raise StudyError(f"'command.wrong_pattern' = '{pattern}' matches any output. Have it need some text.")

    def _check_project(self) -> None:
        project, command = self.options.project, self.options.compile
        if project and not (self.study_dir / project).is_dir():
            raise StudyError(f"'command.project': no such folder: '{project}' (looked in {self.study_dir})")
        if project and not command:
            raise StudyError("'command.project' is the folder in which 'command.compile' runs, and that is missing")
        if project:
            entries_of(str(self.study_dir / project))
        if not project and "tuitune-build" in _STARTED.findall(command):
            raise StudyError("tuitune-build needs 'command.project', the folder with the project's sources")

    def validate_values(self, names: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:
        refuse_joined_flags(self.flags(names), parameters)
        for key in ("compile", "prepare", "benchmark"):
            for name in self._template(key, names).whole_words():
                if name in parameters and are_flags(parameters[name]):
                    raise StudyError(
                        f"'command.{key}': {{{name}}} would join its flags with commas. Write {{{name}...}}."
                    )

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        return [f"${{{name}}}" for name in self._template("compile", names).spread()]

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        return self._template("compile", names).uses(name)

    def loads_with(self, name: str, names: Sequence[str]) -> bool:
        return any(self._template(key, names).uses(name) for key in ("prepare", "benchmark"))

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
        template, *measuring = (
            self._template(key, [*values, *self.without]) for key in ("compile", "prepare", "benchmark")
        )
        command = self._expand(template, candidate)
        tuned = definitions_for(self.flags(list(values)), candidate.params)
        named = NamedFiles(command, candidate.directory, self.study_dir)
        # In case it is killed.
        watch.declare(replace(candidate, dependencies=named.inputs()))
        project = ProjectCopy(self.study_dir, self.options.project) if self.options.project else None

        def work() -> Output:
            with project.made() if project else contextlib.nullcontext(candidate.directory) as folder:
                return _compile(command, folder, tuned)

        try:
            output = self._watch.build(candidate, work, seen_as=project.as_of_the_project if project else None)
        finally:
            if not candidate.knows_dependencies:
                candidate.dependencies += [*named.inputs(), *self._needed, *(project.files() if project else ())]
                candidate.written += [*named.changed(), *named.redirected_to()]
        if template.uses("artifact") and not candidate.artifact.exists():
            raise CandidateError("The compile command succeeded, but made no {artifact}")
        if candidate.appended:
            # A file that the benchmark reads is not just a log, even if the build only appended to it.
            commands = "\n".join(self._expand(each, candidate) for each in measuring)
            needed = NamedFiles(commands, candidate.directory, self.study_dir).inputs()
            candidate.appended = [name for name in candidate.appended if str(self.study_dir / name) not in needed]
        return Built(output.last_object(), "\n".join(each.expand(values) for each in measuring if each.text))

    def open(self, device: str) -> dict[str, str]:
        _require(self.options.benchmark_needs, "benchmark")
        return {}

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        names = [*candidate.workload, *candidate.params]
        prepare, benchmark = (self._expand(self._template(key, names), candidate) for key in ("prepare", "benchmark"))
        return _Command(prepare, benchmark, candidate, self)

    def _template(self, key: str, names: Sequence[str]) -> CommandTemplate:
        return CommandTemplate(getattr(self.options, key), [*names, *PATH_PLACEHOLDERS], f"'command.{key}' =")

    def _expand(self, template: CommandTemplate, candidate: Candidate) -> str:
        paths = {"artifact": candidate.artifact, "study_dir": self.study_dir, "device": candidate.device}
        return template.expand({**candidate.workload, **candidate.params, **paths})


def _compile(command: str, directory: Path, tuned: Mapping[str, Any]) -> Output:
    finished = run_script(command, directory)
    refuse_reported_overrides(f"{finished.stderr}\n{finished.stdout}", tuned)
    return _checked(finished)


def _checked(finished: Finished, wrong_pattern: str = "") -> Output:
    if finished.status == SKIP_STATUS:
        raise Skip(last_line(finished.stderr) or last_line(finished.stdout) or f"Exit status {SKIP_STATUS}")
    output = Output(finished)
    output.raise_if_wrong(wrong_pattern)
    finished.raise_for_status()
    return output


def _require(programs: list[str], lane: str) -> list[str]:
    """Returns the programs' paths, or raises if one is missing."""
    paths = []
    for program in map(os.path.expandvars, programs):
        if not (path := shutil.which(program)):
            raise UnavailableError(f"'{program}' was not found, and 'command.{lane}_needs' names it. Install it.")
        paths.append(path)
    return paths


class _Command(Kernel):
    self_timed = True

    def __init__(self, prepare: str, benchmark: str, candidate: Candidate, backend: CommandBackend) -> None:
        super().__init__(self._keep_output)
        self._prepare_command, self._command, self._candidate = prepare, benchmark, candidate
        self._study_dir, self._options, self._needs_time = backend.study_dir, backend.options, backend.needs_time
        self._named = NamedFiles(f"{prepare}\n{benchmark}", candidate.directory, self._study_dir)
        self._made = MadeFiles(candidate.directory)
        candidate.dependencies = self._named.inputs()
        # In case it is killed.
        watch.declare(candidate)

    def close(self) -> None:
        self._candidate.dependencies = self._named.inputs()
        self._candidate.written += self._named.redirected_to()

    def upload(self) -> None:
        """Deletes what earlier runs wrote, as arguments are reset for a kernel. Otherwise `make` would do nothing."""
        self._made.remove()

    def time(self, calls: int) -> float:
        taken_s = 0.0
        for _ in range(calls):
            self._prepare()
            earlier = own_children()
            with self._made.noted():
                started = time.perf_counter()
                finished = run_script(self._command, self._candidate.directory)
                if finished.status == 0:
                    wait_for_background(earlier)
                taken_s += time.perf_counter() - started
            _checked(finished, self._options.wrong_pattern)
        return taken_s

    def report(self) -> Report:
        report = self._output.report(self._options.patterns, self._needs_time)
        return replace(report, checked=report.checked or bool(self._options.wrong_pattern))

    def _prepare(self) -> None:
        if not self._prepare_command:
            return
        try:
            _checked(run_script(self._prepare_command, self._candidate.directory), self._options.wrong_pattern)
        except CandidateError as error:
            error.args = (f"In prepare: {error}",)
            raise

    def _run(self) -> Finished:
        self._prepare()
        with self._made.noted():
            return run_script(self._command, self._candidate.directory)

    def _keep_output(self) -> None:
        finished = self._run_traced() if self._candidate.traced else self._run()
        self._output = _checked(finished, self._options.wrong_pattern)

    def _run_traced(self) -> Finished:
        with Trace() as trace:
            finished = self._run()
        if trace.accesses.hindered:
            finished = self._run()
        footprint = Footprint(trace.accesses, self._study_dir, self._candidate.directory)
        # If the trace is incomplete, the best guess is the named files that changed while the command ran.
        self._candidate.written += [*footprint.written, *(self._named.changed() if footprint.gap else ())]
        return finished
