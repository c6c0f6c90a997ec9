"""Replaces Triton's autotuner. It records a kernel's first call with each key, and tunes nothing."""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import importlib
import inspect
import os
import re
import shutil
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuitune.backends import UnavailableError
from tuitune.backends.triton.call import Call, is_descriptor
from tuitune.backends.triton.capture.functions import is_installed
from tuitune.backends.triton.capture.notes import Captured, Note, Refused
from tuitune.backends.triton.capture.running import Runner
from tuitune.backends.triton.capture.site import RefusedError, Site, site_of, tensor_in, tensors_in, triton
from tuitune.backends.triton.capture.storing import CallFiles, bytes_behind, refuse_odd_tensors
from tuitune.backends.triton.configs import CONFIG_KEYWORDS, NONE, PRE_HOOK, as_parameter
from tuitune.backends.triton.recorded import CALLS_FOLDER, PRIVATE_FOLDER, write_privately
from tuitune.workers.child.user_code import summarise

# A grid's function can hold on to a whole model or data set.
MAX_SITE_BYTES = 1 << 24
# Triton keys its cache on these variables too, but they only set paths, debug output or the interpreter.
_NOT_FOR_A_STUDY = re.compile(r"INTERPRET|DUMP|PRINT|TIMING|DIAGNOSTICS|REPRODUCER")
# Variables that set defaults of compiler options, and that Triton's own list lacks.
_FURTHER_VARIABLES = ("PTXAS_OPTIONS", "TRITON_DEBUG", "TRITON_DEFAULT_FP_FUSION", "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")


@dataclass
class _Kernel:
    name: str
    study_dir: Path | None = None
    has_calls: bool = False
    # For each key that was seen, the configurations to run the program with. The first that works stays.
    choices: dict[Any, list[Any]] = field(default_factory=dict)


class Recorder:
    def __init__(
        self, out: Path, runner: Runner, tell: Callable[[Note], None], assumed_arch: Callable[[], str]
    ) -> None:
        self._out, self._runner, self._tell, self._assumed_arch = out, runner, tell, assumed_arch
        self._lock = threading.RLock()
        self._kernels: dict[Any, _Kernel] = {}
        self._kernel_by_autotuner: weakref.WeakKeyDictionary[Any, _Kernel] = weakref.WeakKeyDictionary()
        # Where each hook was first given to a configuration.
        self._hook_places: dict[int, tuple[Any, str, int]] = {}

    def install(self) -> None:
        make_config = triton.Config.__init__

        @functools.wraps(make_config)
        def make_and_note(config: Any, *args: Any, **kwargs: Any) -> None:
            make_config(config, *args, **kwargs)
            if hook := config.pre_hook:
                caller = sys._getframe(1)
                self._hook_places.setdefault(id(hook), (hook, caller.f_code.co_filename, caller.f_lineno))

        triton.Config.__init__ = make_and_note
        triton.runtime.Autotuner.run = lambda autotuner, /, *args, **kwargs: self._run(autotuner, args, kwargs)

    def _run(self, autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._runner.refuse_in_a_hook(autotuner.base_fn)
        given = {**dict(zip(autotuner.arg_names, args)), **kwargs}
        with self._lock:
            kernel, key = self._kernel_of(autotuner), _key_of(autotuner, given)
            if (choices := kernel.choices.get(key)) is None:
                autotuner.nargs = dict(zip(autotuner.arg_names, args))
                choices = list(autotuner.prune_configs(kwargs) if len(autotuner.configs) > 1 else autotuner.configs)
                if not kwargs["warmup"] and self._try_to_record(autotuner, kernel, args, kwargs, choices):
                    kernel.choices[key] = choices
                    if len(choices) > 1:
                        # Reset the arguments as Triton does after its trials, since the program may rely on that.
                        autotuner.pre_hook({**given, **choices[0].all_kwargs()}, reset_only=True)
        jit = autotuner.fn
        while not inspect.isfunction(jit.fn):
            jit = jit.fn
        return self._runner.run(jit, given, lambda: _launch_first_that_works(autotuner, choices, args, kwargs))

    def _kernel_of(self, autotuner: Any) -> _Kernel:
        """A program may decorate one function anew for each call, or make several kernels of one definition."""
        if autotuner not in self._kernel_by_autotuner:
            code, cells = autotuner.base_fn.__code__, autotuner.base_fn.__closure__ or ()
            settings = repr([cell.cell_contents for cell in cells]), *autotuner.keys, *map(str, autotuner.configs)
            # Some file systems ignore case.
            taken = sum(each.name.partition("-")[0].lower() == code.co_name.lower() for each in self._kernels.values())
            new = _Kernel(f"{code.co_name}-{taken + 1}" if taken else code.co_name)
            self._kernel_by_autotuner[autotuner] = self._kernels.setdefault((code, code.co_filename, settings), new)
        return self._kernel_by_autotuner[autotuner]

    def _try_to_record(
        self, autotuner: Any, kernel: _Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], kept: list[Any]
    ) -> bool:
        """Returns False if the grid was empty, so that a later call with this key is recorded instead."""
        passed = {name: value for name, value in kwargs.items() if name not in ("grid", "warmup")}
        try:
            jit, site = site_of(autotuner, args, passed, kwargs["grid"])
            self._refuse_unknown_inputs(autotuner, site)
            with self._runner.without_launches():
                calls = [_call_or_failure(site, config) for config in kept]
            if all(isinstance(call, Call) and 0 in call.grid for call in calls):
                return False
            self._tell(self._record(autotuner, kernel, jit, site, list(zip(kept, calls))))
            kernel.has_calls = True
        except RefusedError as why:
            self._refuse(kernel, str(why))
        except OSError as error:
            self._refuse(kernel, f"cannot be written to {self._out}: {error.strerror}")
        except Exception as error:
            self._refuse(kernel, f"cannot be carried over ({summarise(error)})")
        return True

    def _refuse(self, kernel: _Kernel, why: str) -> None:
        self._tell(Refused(kernel.name, why))
        if kernel.study_dir and not kernel.has_calls:
            shutil.rmtree(kernel.study_dir)
            kernel.study_dir = None

    def _refuse_unknown_inputs(self, autotuner: Any, site: Site) -> None:
        if earlier := [name for name in self._runner.with_unknown_indices if name != autotuner.base_fn.__name__]:
            raise RefusedError(f"may depend on indices from {earlier[0]}, which did not run to its end")
        refuse_odd_tensors(site.keywords, inspect.getsource(autotuner.base_fn))

    def _record(self, autotuner: Any, kernel: _Kernel, jit: Any, site: Site, kept: list[tuple[Any, Any]]) -> Captured:
        # A pruned configuration has no call.
        pairs = [*((config, None) for config in site.configs), *kept]
        by_params = {repr(params := self._params_of(config, site)): (params, call) for config, call in pairs}
        known = list(by_params.values())
        defaults = _defaults_for([params for params, _ in known], site)
        files = CallFiles(study_dir := self._folder_of(kernel))
        arguments = _store_as_for_a_trial(autotuner, site, [config for config, _ in kept], files)
        own_modules = [getattr(each, "__module__", "") for each in (jit.fn, site.grid)]
        own_modules = [name for name in own_modules if name and name not in ("builtins", "functools")]
        number = len(kernel.choices) + 1
        call = {"memories": files.memories, "arguments": arguments, "launches": f"{number}.launches.pickle"}
        try:
            launches = files.pickled((jit, known), own_modules)
        except (ValueError, UnavailableError) as why:
            raise RefusedError(f"cannot be compiled outside the program, since {why}") from None
        write_privately(study_dir / CALLS_FOLDER / f"{number}.launches.pickle", launches)
        call |= _store_site(site, files, own_modules, study_dir / CALLS_FOLDER / f"{number}.site.pickle")
        return Captured(
            kernel.name,
            str(study_dir),
            {name: _as_workload_value(site.keywords[name]) for name in autotuner.keys if name in site.keywords},
            {name: str(tensor.dtype).rpartition(".")[2] for name, tensor in tensors_in(site.keywords).items()},
            [params for params, _ in known],
            [place for place, (_, each) in enumerate(known) if each is not None],
            defaults,
            bool(autotuner.reset_to_zero or autotuner.restore_value or autotuner.user_defined_pre_hook),
            _compilers_variables(),
            self._assumed_arch(),
            list(files.sources),
            [files.path_from_study(each) for each in _import_folders()],
            call,
        )

    def _folder_of(self, kernel: _Kernel) -> Path:
        if kernel.study_dir is None:
            folder = self._out / kernel.name
            self._out.mkdir(parents=True, exist_ok=True)
            try:
                folder.mkdir(PRIVATE_FOLDER)
            except FileExistsError:
                raise RefusedError(f"already has the folder {folder}. Remove it, or choose another --out") from None
            (folder / CALLS_FOLDER).mkdir(PRIVATE_FOLDER)
            kernel.study_dir = folder
        return kernel.study_dir

    def _params_of(self, config: Any, site: Site) -> dict[str, Any]:
        settings = config.all_kwargs()
        if "ir_override" in settings:
            raise RefusedError("has a configuration with ir_override")
        params = {}
        for name, value in settings.items():
            try:
                params[name] = as_parameter(value)
            except ValueError:
                raise RefusedError(f"has a configuration whose {name} is {value!r:.80}, which no study holds") from None
        if hook := config.pre_hook:
            params[PRE_HOOK] = f"<{self._source_of(hook)}>"
            site.hooks.setdefault(params[PRE_HOOK], hook)
        return params

    def _source_of(self, hook: Any) -> str:
        """The hook's source text, as it would be written in the decorator."""
        name = getattr(hook, "__name__", "")
        if getattr(hook, "__globals__", {}).get(name) is hook:
            return name
        _, file, line = self._hook_places.get(id(hook), (None, "", 0))
        written = [text for first, last, text in _hooks_written_in(file) if first <= line <= last]
        return min(written, key=len, default=name or type(hook).__name__)


@functools.cache
def _hooks_written_in(file: str) -> list[tuple[int, int, str]]:
    """The first and last line of each call with a `pre_hook=`, and its value."""
    calls = ast.walk(ast.parse(Path(file).read_bytes())) if Path(file).is_file() else ()
    return [
        (call.lineno, call.end_lineno or call.lineno, ast.unparse(keyword.value))
        for call in calls
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Config")
        for keyword in call.keywords
        if keyword.arg == PRE_HOOK
    ]


def _key_of(autotuner: Any, given: Mapping[str, Any]) -> Any:
    """The autotuner's key. Unlike in Triton, a tensor counts by its shape, and a descriptor's type counts too."""
    values = [_as_workload_value(given[name]) for name in autotuner.keys if name in given]
    return repr(values), tuple((name, tensor.dtype) for name, tensor in sorted(tensors_in(given).items()))


def _as_workload_value(value: Any) -> Any:
    if (tensor := tensor_in(value)) is not None:
        return "x".join(map(str, tensor.shape))
    with contextlib.suppress(ValueError):
        return as_parameter(tuple(value) if isinstance(value, tuple) else value)
    return getattr(value, "__name__", None) or str(value)


def _call_or_failure(site: Site, config: Any) -> Call | str:
    try:
        return site.call_with(config)
    except RefusedError:
        raise
    except Exception as error:
        return f"Its grid, heuristics or pre_hook raised {summarise(error)}"


def _defaults_for(configs: list[dict[str, Any]], site: Site) -> dict[str, Any]:
    defaults = {}
    for name in {name for params in configs for name in params} - CONFIG_KEYWORDS.keys():
        if name in site.defaults:
            with contextlib.suppress(ValueError):
                defaults[name] = as_parameter(site.defaults[name])
        elif name not in site.names or name in site.computed_names:
            # For a compiler option, None means the default. A heuristic's name gets overridden anyway.
            defaults[name] = NONE
        if name not in defaults and not all(name in params for params in configs):
            raise RefusedError(f"has '{name}' in only some of its configurations")
    return defaults


def _store_as_for_a_trial(autotuner: Any, site: Site, kept: list[Any], files: CallFiles) -> dict[str, Any]:
    """Stores the arguments as an autotuner trial sees them, after its pre_hook has run.

    `reset_to_zero` and `restore_value` act through the autotuner's hooks, unless the user has given others.
    """
    if len(kept) == 1:
        return files.store_arguments(site.keywords)
    arguments: dict[str, Any] = {}
    states = set()
    for config in kept if autotuner.user_defined_pre_hook else kept[:1]:
        given = {**site.keywords, "grid": site.grid, "warmup": False, **config.all_kwargs()}
        autotuner.pre_hook(given)
        arguments = arguments or files.store_arguments(site.keywords)
        states.add(_state_of(site) if autotuner.user_defined_pre_hook else "")
        autotuner.post_hook(given, exception=None)
    if len(states) > 1:
        raise RefusedError("has a pre_hook in its autotuner that gives each configuration other arguments")
    return arguments


def _state_of(site: Site) -> str:
    digest = hashlib.sha256(repr([each.block_shape for each in site.keywords.values() if is_descriptor(each)]).encode())
    for tensor in tensors_in(site.keywords).values():
        digest.update(bytes_behind(tensor))
    return digest.hexdigest()


def _store_site(site: Site, files: CallFiles, own_modules: list[str], path: Path) -> dict[str, str]:
    """Pickles the call site if possible. It is needed only to try a configuration that the decorator lacks."""
    try:
        pickled = files.pickled(site, own_modules)
    except Exception as error:
        return {"site": "", "why_no_site": f"the program's grid or hooks cannot be stored ({summarise(error)})"}
    if len(pickled) > MAX_SITE_BYTES:
        return {"site": "", "why_no_site": "the program's grid or hooks hold too much to be stored"}
    write_privately(path, pickled)
    return {"site": path.name, "why_no_site": ""}


def _launch_first_that_works(autotuner: Any, choices: list[Any], args: Any, kwargs: dict[str, Any]) -> Any:
    failures = []
    for config in list(choices):
        autotuner.best_config = config
        try:
            if config.pre_hook:
                config.pre_hook({**dict(zip(autotuner.arg_names, args)), **kwargs, **config.all_kwargs()})
            launched = autotuner.fn.run(*args, **kwargs, **config.all_kwargs())
        except triton.TritonError as error:
            failures.append(error)
            continue
        choices[:] = [config]
        return launched
    del choices[1:]
    raise failures[0]


def _compilers_variables() -> dict[str, str]:
    heeded = importlib.import_module("triton._C.libtriton").get_cache_invalidating_env_vars()
    names = sorted(name for name in (*heeded, *_FURTHER_VARIABLES) if not _NOT_FOR_A_STUDY.search(name))
    return {name: os.environ[name] for name in names if name in os.environ}


def _import_folders() -> list[str]:
    """Where the program has its own modules."""
    folders = (os.path.abspath(each) for each in sys.path if isinstance(each, str))  # noqa: PTH100
    own = (each for each in folders if not is_installed(each) and not each.startswith(f"{sys.base_prefix}/lib"))
    return list(dict.fromkeys(each for each in own if Path(each).is_dir()))
