"""AWS NKI: a kernel compiled to a NEFF on the CPU, and run on a Neuron core.

NKI has no public way to compile without running, so this uses its internal one, as AWS's own tools do.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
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
from tuitune.backends.nki.options import SDK_ADVICE, NkiOptions
from tuitune.backends.sdk import first_visible
from tuitune.backends.template import evaluate
from tuitune.model.causes import first_error
from tuitune.study.expressions import Expression
from tuitune.workers.child.channel import board
from tuitune.workers.child.user_code import import_file, locate, summarise, trace_of

DESCRIPTION_NAME = "kernel.json"
# Each name, and the modules in which the SDK's releases have had it.
_INTERFACE = {
    "Kernel": ("nki.framework.kernel",),
    "CompileKernel": ("nki.framework.compiled",),
    "compile_to_bir": ("nki.compiler.driver",),
    "compile_bir_to_neff": ("nki.compiler.ncc_driver", "nki.compiler.driver"),
}
_OVERFLOW = re.compile(r"^(?=.*\b(?:sbuf|psum)\b).*(?:out of memory|exceed|overflow).*", re.I | re.M)
_TEE_WAIT_S = 1.0


class NkiBackend(Backend):
    Options = NkiOptions
    options: NkiOptions
    build_options = ("source", "function", "flags", "inputs")
    artifact_name = "kernel.neff"
    device_env = "NEURON_RT_VISIBLE_CORES"
    # Trace only the builds: importing the SDK may look for a device, which no build depends on.
    tracing = "builds"

    def __init__(self, options: NkiOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.profiles = self.reports_any_metric = options.profile
        self.default_devices = first_visible(self.device_env)

    def files(self) -> list[str]:
        return [self.options.source, *matching_files(self.options.inputs, self.study_dir, "nki.inputs")]

    def validate(self, names: Sequence[str]) -> None:
        check_flags(self.options.flags, names, "nki.flags")
        if self.options.flops:
            Expression(self.options.flops, "'nki.flops' =").require_names(names)

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        return self.options.flags

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        """The arguments' shapes and scalars are part of the build, and any name may decide them."""
        return True

    def toolchain(self) -> dict[str, str]:
        os.environ.pop(self.device_env, None)
        os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"] = self.options.target
        _put_sdk_on_path()
        try:
            nki = importlib.import_module("nki")
        except Exception as error:
            raise UnavailableError(
                f"the 'nki' back end cannot import NKI ({summarise(error)}). {SDK_ADVICE} 'compile.python'."
            ) from error
        version = getattr(nki, "__version__", "of unknown version")
        self._sdk = {name: _find(name, modules) for name, modules in _INTERFACE.items()}
        missing = [f"{_INTERFACE[name][0]}.{name}" for name, found in self._sdk.items() if found is None]
        if not (compiler := shutil.which("neuronx-cc")) or missing:
            lacks = ", ".join([*missing, *([] if compiler else ["the program neuronx-cc"])])
            raise UnavailableError(f"NKI {version} cannot be driven: it lacks {lacks}. {SDK_ADVICE} 'compile.python'.")
        self._kernel = self._as_called()
        stat = Path(compiler).stat()
        return {
            "nki": version,
            "neuronx-cc": f"{stat.st_size} bytes, modified at {stat.st_mtime:.3f}",
            "neuron target": f"{self.options.target}, lnc {self.options.lnc}",
        }

    def build(self, candidate: Candidate) -> Built:
        values = {**candidate.workload, **candidate.params}
        given = {**values, **self.blank_arguments(candidate.workload)}
        names = inspect.signature(self._kernel.func).parameters
        if absent := [name for name, each in names.items() if name not in given and each.default is each.empty]:
            raise UnavailableError(
                f"{self.options.function}() takes '{absent[0]}', "
                "which is not among the harness's arguments, the parameters or the workload's keys"
            )
        inputs = {name: given.get(name, each.default) for name, each in names.items()}
        board.command(f"compile {self.options.function}({candidate.params}) for {self.options.target}")
        work, said = candidate.directory / "artifacts", candidate.directory / "stderr.txt"
        work.mkdir()
        try:
            with _copying_stderr(said):
                description = self._compile(inputs, fill_flags(self.options.flags, values), work, candidate)
        except (Skip, MemoryError):
            raise
        except Exception as error:
            raise _failure(error, said.read_text(errors="replace")) from None
        finally:
            said.unlink(missing_ok=True)
        # The compiler's intermediate files are large, and of use only after a failure.
        shutil.rmtree(work, ignore_errors=True)
        if self.options.flops:
            description["flops"] = evaluate(Expression(self.options.flops, "'nki.flops' ="), values)
        (candidate.directory / DESCRIPTION_NAME).write_text(json.dumps(description))
        return Built()

    def open(self, device: str) -> dict[str, str]:
        from tuitune.backends.nki.device import Core

        os.environ["NEURON_LOGICAL_NC_CONFIG"] = str(self.options.lnc)
        _put_sdk_on_path()
        self._core = Core(device, self.options)
        return self._core.facts

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        description = json.loads((candidate.directory / DESCRIPTION_NAME).read_text())
        return self._core.load(candidate.artifact, description, arguments)

    def _as_called(self) -> Any:
        """The kernel as NKI prepares it for a real call, so that we build the binary that its users would run."""
        source, name, lnc = self.options.source, self.options.function, self.options.lnc
        if (kernel := getattr(import_file(self.study_dir / source), name, None)) is None:
            raise UnavailableError(f"{source} has no function '{name}'")
        if not isinstance(kernel, self._sdk["Kernel"]):
            kernel = self._sdk["Kernel"](kernel)
        if kernel.lnc > lnc:
            raise UnavailableError(f"{source} launches '{name}' on {kernel.lnc} cores. Set 'nki.lnc' to {kernel.lnc}.")
        return kernel[lnc]._to_subclass(self._sdk["CompileKernel"], _frontend_cls=_frontend_type())

    def _compile(self, inputs: Arguments, flags: list[str], work: Path, candidate: Candidate) -> dict[str, Any]:
        sdk, kernel = self._sdk, self._kernel
        settings = dataclasses.replace(
            kernel._compile_opts(), output_path=str(candidate.artifact), artifacts_dir=str(work)
        )
        if flags:
            settings = dataclasses.replace(settings, neuronx_cc_args=(*settings.neuronx_cc_args, *flags))
        frontend = kernel._frontend_cls(enable_backend_opt=kernel._enable_backend_opt)
        traced = sdk["compile_to_bir"](kernel, frontend=frontend, inputs=inputs, compile_opts=settings)
        # Early releases return the BIR and what describes it; later ones, a BIR that describes itself.
        bir, described = traced if isinstance(traced, tuple) else (traced, traced.descriptor)
        taken = getattr(described, "argument_names", None) or [spec.name for spec in described.input_specs]
        made = getattr(described, "output_names", None) or [spec.name for spec in described.output_specs]
        arrays = [inputs[name.partition(".")[0]] for name in taken]
        aliases = {}
        if "input_output_aliases" in inspect.signature(sdk["compile_bir_to_neff"]).parameters:
            aliases["input_output_aliases"] = described.input_output_aliases
        compiled = sdk["compile_bir_to_neff"](settings, bir, arrays, taken, made, **aliases)
        # Early releases return neuronx-cc's failure, and do not raise it.
        if (problem := getattr(compiled, "neuronx_cc_error", None)) or not candidate.artifact.exists():
            raise RuntimeError(problem or "neuronx-cc wrote no NEFF")
        types = [str(spec.dtype) for spec in described.output_specs]
        return {"outputs": dict(zip(made, types)), "flops": 2 * int(getattr(bir, "mac_count", 0) or 0)}


def _find(name: str, modules: Sequence[str]) -> Any:
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(module), name)
    return None


def _frontend_type() -> Any:
    frontends = importlib.import_module("nki.compiler.frontend")
    if hasattr(frontends, "resolve_frontend_cls"):
        return frontends.resolve_frontend_cls()
    # Early releases choose in each place that needs one.
    traces = importlib.import_module("nki.utils").get_binary_env_var("NKI_EXPERIMENTAL_TRACER_FE")
    return frontends.TracerFrontend if traces else frontends.ParserFrontend


def _put_sdk_on_path() -> None:
    """The SDK starts its programs by name, and its environment has not been activated."""
    folders = [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath), "/opt/aws/neuron/bin"]
    os.environ["PATH"] = os.pathsep.join(folders)


def _failure(error: Exception, stderr: str) -> Exception:
    if skip := re.search(r"(?:^|: )skip: *(.*)", str(error), re.MULTILINE):
        return Skip(skip[1])
    overflow = _OVERFLOW.search(f"{stderr}\n{error}")
    cause = overflow[0].strip() if overflow else first_error(stderr) or locate(error)
    return CandidateError(cause, trace=trace_of(error))


@contextlib.contextmanager
def _copying_stderr(path: Path) -> Iterator[None]:
    """Copies descriptor 2, where the native compiler reports errors, to a file. tee survives a crash."""
    log_fd = os.dup(2)
    tee = subprocess.Popen([shutil.which("tee", path=os.defpath) or "tee", path], stdin=subprocess.PIPE, stdout=log_fd)
    assert tee.stdin is not None
    os.dup2(tee.stdin.fileno(), 2)
    tee.stdin.close()
    try:
        yield
    finally:
        os.dup2(log_fd, 2)
        os.close(log_fd)
        # A process that the compiler left behind may still hold the pipe.
        with contextlib.suppress(subprocess.TimeoutExpired):
            tee.wait(_TEE_WAIT_S)
