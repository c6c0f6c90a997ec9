"""IREE: an MLIR template or an ONNX model, with parameters in the template, a tuning spec or the flags."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
import zipfile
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
    Skip,
    UnavailableError,
)
from tuitune.backends.flags import check_flags, fill_flags
from tuitune.backends.inputs import matching_files
from tuitune.backends.sdk import DEVICE_VARIABLES, first_visible, require
from tuitune.backends.template import Template, evaluate
from tuitune.model.causes import first_error, last_line
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
from tuitune.workers.child.backend import MachineCode
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.tools import run_tool

SPEC_NAME = "spec.mlir"
INPUT_NAME = "input.mlir"
# A model's weights are in its input, which is not worth keeping for every candidate.
MAX_KEPT_INPUT_BYTES = 1 << 22
# The pass that applies a tuning spec.
_SPEC_PASS = "iree-codegen-materialize-user-configs"
_SKIP = re.compile(rb"^[ \t]*// *skip: *(.*)", re.MULTILINE)


@dataclass
class IreeOptions:
    # An MLIR template, or an .onnx or .mlirbc file.
    source: str
    # Needed only if the module exports several.
    function: str = ""
    # For iree-compile. Each is a template, and one that comes out empty is left out.
    flags: list[str] = field(default_factory=list)
    # A template of a tuning spec.
    spec: str = ""
    # An expression. Where it is false the spec is left out, which gives the compiler's own choice.
    spec_if: str = ""
    # Your own build of iree-compile.
    compiler: str = ""
    # Globs of further files that a build reads, such as a model's external weights.
    inputs: list[str] = field(default_factory=list)
    # The runtime's driver or device URI.
    driver: str = "local-sync"
    # For the runtime.
    runtime_flags: list[str] = field(default_factory=list)


class IreeBackend(Backend):
    Options = IreeOptions
    options: IreeOptions
    build_options = ("source", "flags", "spec", "spec_if", "compiler", "inputs")
    artifact_name = "module.vmfb"
    notes = (INPUT_NAME, SPEC_NAME)
    variables = ()

    def __init__(self, options: IreeOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.forks = options.driver.startswith("local-")
        if not self.forks:
            self.device_env = DEVICE_VARIABLES.get(options.driver)
            self.default_devices = first_visible(self.device_env)
        self._suffix = Path(options.source).suffix.lower()
        self._model = b""

    def files(self) -> list[str]:
        options = self.options
        inputs = matching_files(options.inputs, self.study_dir, "iree.inputs")
        return [options.source, *filter(None, [options.spec]), *inputs]

    def validate(self, names: Sequence[str]) -> None:
        options = self.options
        check_flags(options.flags, names, "iree.flags")
        for name in filter(None, [options.source if self._is_template else "", options.spec]):
            self._template(name).require_names(names)
        if options.spec_if:
            if not options.spec:
                raise StudyError("'iree.spec_if' needs an 'iree.spec'")
            Expression(options.spec_if, "'iree.spec_if' =").require_names(names)

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        return self.options.flags

    def toolchain(self) -> dict[str, str]:
        if written := self.options.compiler:
            if not (compiler := shutil.which(written)):
                raise UnavailableError(f"'iree.compiler': no such program: '{written}'")
        else:
            # The iree-compile on PATH is a Python launcher, which would add Python's start-up time to each build.
            compiler = require("iree.compiler.tools.binaries", "iree").find_tool("iree-compile")
        self._compiler = str(Path(compiler).resolve())
        version = re.search(r"compiler version (.*)", run_tool([self._compiler, "--version"]).stdout)
        facts = {
            "iree-compile": version[1] if version else "unknown",
            "iree-compile at": self._compiler,
            "built on": cpu_identity(),
        }
        if self._suffix == ".onnx":
            self._model = self._import_onnx()
        return facts

    def build(self, candidate: Candidate) -> Built:
        options, values = self.options, {**candidate.workload, **candidate.params}
        # Used where builds cannot be traced.
        candidate.dependencies = [self._compiler]
        source = candidate.directory / INPUT_NAME
        if self._is_template:
            self._write(options.source, values, source)
        else:
            source.write_bytes(self._model or (self.study_dir / options.source).read_bytes())
        # The input goes through stdin, since its path would end up in the binary and make identical builds differ.
        flags = _with_target(fill_flags(options.flags, values))
        command = [self._compiler, *flags, "-", "-o", str(candidate.artifact)]
        try:
            if options.spec and evaluate(Expression(options.spec_if or "true", "'iree.spec_if' ="), values):
                self._write(options.spec, values, candidate.directory / SPEC_NAME)
                self._compile_with_spec(command, source, candidate.directory / SPEC_NAME)
            else:
                _compile(command, source)
        finally:
            if source.stat().st_size > MAX_KEPT_INPUT_BYTES:
                source.unlink()
        return Built()

    def has_machine_code(self, artifact: Path) -> bool:
        return self.forks and _library_in(artifact) is not None

    def machine_code(self, candidate: Candidate, scratch: Path, in_depth: bool) -> MachineCode:
        with zipfile.ZipFile(candidate.artifact) as module:
            return MachineCode(Path(module.extract(_library_in(candidate.artifact) or "", scratch)))

    def open(self, device: str) -> dict[str, str]:
        from tuitune.backends.iree.runtime import Runtime

        self._runtime = Runtime(self.options.driver, self.options.runtime_flags, forks=self.forks)
        return self._runtime.facts

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        return self._runtime.load(candidate.artifact, self.options.function, arguments)

    @property
    def _is_template(self) -> bool:
        return self._suffix not in (".onnx", ".mlirbc")

    def _template(self, name: str) -> Template:
        return Template((self.study_dir / name).read_text(encoding="utf-8-sig", errors="replace"), name)

    def _write(self, name: str, values: dict[str, Any], path: Path) -> None:
        filled = self._template(name).fill(values).encode()
        path.write_bytes(filled)
        if skip := _SKIP.search(filled):
            raise Skip(skip[1].decode().strip())

    def _import_onnx(self) -> bytes:
        require("onnx", "iree")
        with tempfile.TemporaryDirectory() as folder:
            imported = Path(folder, INPUT_NAME)
            model = str(self.study_dir / self.options.source)
            importer = [sys.executable, "-P"] if sys.version_info >= (3, 11) else [sys.executable]
            finished = run_tool([*importer, "-m", "iree.compiler.tools.import_onnx", model, "-o", str(imported)])
            if finished.status:
                raise UnavailableError(f"IREE cannot import {self.options.source}: {last_line(finished.stderr)}")
            return imported.read_bytes()

    def _compile_with_spec(self, command: list[str], source: Path, spec: Path) -> None:
        """Compiles, and fails if the spec matches nothing. IREE allows that, so the IR around its pass is compared.

        The binary would not tell: a spec that spells out the compiler's own choice gives the same one.
        """
        dumps = spec.with_name("spec-ir")
        watching = [f"--mlir-print-ir-{when}={_SPEC_PASS}" for when in ("before", "after")]
        watching.append(f"--mlir-print-ir-tree-dir={dumps}")
        try:
            _compile([*command, f"--iree-codegen-tuning-spec-path={spec}", *watching], source)
            # A file's first line says whether it is from before or after, and its second holds the spec.
            states = {(path.parent, path.read_bytes().split(b"\n", 2)[-1]) for path in dumps.rglob("*.mlir")}
        finally:
            shutil.rmtree(dumps, ignore_errors=True)
        if len(states) == len({folder for folder, _ in states}):
            raise CandidateError(
                f"The tuning spec {self.options.spec} matched no operation, so this is the untuned binary",
                trace="See what it can match: compile with --compile-to=executable-sources.",
                repeatable=True,
            )


def _library_in(artifact: Path) -> str | None:
    """The name of the module's CPU library, if any. A module is a zip file, with its CPU dispatches in one library."""
    if not zipfile.is_zipfile(artifact):
        return None
    with zipfile.ZipFile(artifact) as module:
        libraries = [name for name in module.namelist() if name.endswith(".so")]
    return libraries[0] if len(libraries) == 1 else None


def _with_target(flags: list[str]) -> list[str]:
    """Adds flags to target this machine's CPU, unless the flags already name a target."""
    given = " ".join(flags)
    if re.search(r"-iree-hal-target-(?:device|backends)", given):
        return flags
    cpu = [] if "-iree-llvmcpu-target-" in given else ["--iree-llvmcpu-target-cpu=host"]
    return ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", *cpu, *flags]


def _compile(command: list[str], source: Path) -> None:
    finished = run_tool(command, stdin=source)
    finished.stderr = finished.stderr.replace(f"{source.parent}/", "").replace("<stdin>:", f"{INPUT_NAME}:")
    if unknown := re.search(r"Unknown command line argument.*?'\.", finished.stderr):
        raise CandidateError(unknown[0], repeatable=True)
    finished.raise_for_status()
    # IREE reports an unknown pass in a preprocessing pipeline, but then skips it and succeeds.
    if re.search(r"\berror: ", cause := first_error(finished.stderr)):
        raise CandidateError(cause, repeatable=True)
