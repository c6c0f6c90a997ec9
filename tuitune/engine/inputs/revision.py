"""One version of the study, as the engine runs it."""

import dataclasses
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tuitune.backends.flags import names_in
from tuitune.engine.variables import heeded_by_a_measurement
from tuitune.model.candidate import Lane, Workload, workload_key
from tuitune.store.hashing import hash_of
from tuitune.store.secret import secret_digest
from tuitune.study.plan import Plan
from tuitune.study.schema import LaneSettings
from tuitune.study.shell import as_word
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.jobs import LaneRecipe, Recipe

# Raise it when our own way of checking or timing changes, so that a resumed run does not mix the two.
MEASURING_VERSION = 2
# The parts of the study's keys that a result can depend on. Each lane has one, under the lane's name.
LIMITS = "limits"
NEEDS_TIME = "needs time"
SAMPLING = "sampling"
CPU = "cpu"
VARIABLES = "variables"
# These say only how often a kernel is called, so changing them cannot mend a wrong answer.
_COUNTING_KEYS = "warmup", "iterations", "sample_time_s"
_SAMPLING_KEYS = *_COUNTING_KEYS, "reset", "cache"


@dataclasses.dataclass(frozen=True)
class Revision:
    plan: Plan
    recipe: Recipe
    # Every workload that the run has ever had, and the index in that list of each of the study's.
    workloads: list[Workload]
    indices: list[int]
    settings: dict[str, str]

    @classmethod
    def of(
        cls, plan: Plan, recipe: Recipe, earlier_workloads: list[Workload], output_edits: dict[Lane, int]
    ) -> "Revision":
        own, earlier = plan.workloads, set(map(workload_key, earlier_workloads))
        workloads = earlier_workloads + [workload for workload in own if workload_key(workload) not in earlier]
        index_of = {workload_key(workload): index for index, workload in enumerate(workloads)}
        settings = _settings_of(plan, recipe)
        for lane, count in output_edits.items():
            settings[lane] = hash_of(settings[lane], count)
        return cls(plan, recipe, workloads, [index_of[workload_key(each)] for each in own], settings)

    @property
    def study_name(self) -> str:
        return Path(self.plan.label).name

    def declared(self, lane: Lane) -> list[str]:
        """The files that count as the lane's inputs, whether or not a job is seen to read them."""
        return self.recipe.build_files if lane == "compile" else self.recipe.measure_files


def _settings_of(plan: Plan, recipe: Recipe) -> dict[str, str]:
    study, options = plan.study, chosen_options(plan.backend.options)
    lanes = study.compile, study.benchmark
    # A variable's value may be a secret.
    compiling, measuring = ([lane.python, secret_digest(lane.env) if lane.env else None] for lane in lanes)
    calling = {key: value for key, value in recipe.sampling.items() if key not in _COUNTING_KEYS}
    method = MEASURING_VERSION, calling, recipe.check_keys, recipe.device_env, recipe.harness
    measure_options = {key: value for key, value in options.items() if key not in plan.backend.build_options}
    inherited = heeded_by_a_measurement(str(measure_options))
    if plan.backend.external:
        measure_options["programs"] = _programs_named(str(measure_options), recipe.benchmark.env.get("PATH"))
    return {
        "compile": hash_of(study.backend, options, compiling, recipe.build_files, *recipe.without),
        "benchmark": hash_of(study.backend, recipe.builds, measure_options, measuring, method, recipe.measure_files),
        LIMITS: hash_of([(lane.timeout_s, lane.memory_mb) for lane in lanes]),
        NEEDS_TIME: str(recipe.needs_time),
        SAMPLING: hash_of([recipe.sampling[key] for key in _COUNTING_KEYS]),
        CPU: hash_of(cpu_identity()),
        VARIABLES: secret_digest(inherited) if inherited else "",
    }


def _programs_named(text: str, search_path: str | None) -> list[str]:
    """Where PATH leads for each word that names a program. A job proves their content, but not that."""
    found = filter(None, (shutil.which(word, path=search_path) for word in set(re.findall(r"[\w.+-]+", text))))
    return sorted(str(Path(program).parent.resolve() / Path(program).name) for program in found)


def _tuned_words(plan: Plan) -> list[str]:
    in_flags, words = names_in(plan.flags), {}
    for name, values in plan.parameters.items():
        for value in values if isinstance(values, list) else ():
            for word in value if isinstance(value, tuple) else [value]:
                if isinstance(word, str) and (name in in_flags or word.startswith("-") or word in ("native", "host")):
                    words[word] = True
    return list(words)


def chosen_options(options: Any) -> dict[str, Any]:
    """The options that differ from their defaults, so that adding an option outdates no stored run."""
    values = dataclasses.asdict(options)
    for each in dataclasses.fields(options):
        default = each.default if each.default_factory is dataclasses.MISSING else each.default_factory()
        if values[each.name] == default:
            del values[each.name]
    return values


def recipe_for(plan: Plan, files: dict[str, str], outputs: Collection[str] = ()) -> Recipe:
    """`outputs` are files that jobs write. They are no inputs, even if a glob of the study's matches them."""
    study, backend = plan.study, plan.backend

    def lane(settings: LaneSettings) -> LaneRecipe:
        env = {name: as_word(value) for name, value in settings.env.items()}
        python = settings.python and plan.interpreter(settings.python)
        return LaneRecipe(python, env, settings.memory_mb, settings.startup_timeout_s)

    def declared(names: list[str]) -> list[str]:
        return sorted({name for name in map(os.path.normpath, names) if name not in outputs})

    measured = [*backend.measuring_files(), *filter(None, [study.harness])]
    return Recipe(
        backend=study.backend,
        options=dataclasses.asdict(backend.options),
        study_dir=str(plan.directory),
        files=files,
        build_files=declared(backend.files()),
        # With no build, only a measurement can read the back end's files.
        measure_files=declared(measured if backend.builds else [*measured, *backend.files()]),
        harness=study.harness,
        rtol=study.check.rtol,
        atol=study.check.atol,
        output_tolerances={name: (own.rtol, own.atol) for name, own in sorted(study.check.outputs.items())},
        scratch=sorted(study.check.scratch),
        sampling={key: getattr(study.benchmark, key) for key in _SAMPLING_KEYS},
        needs_time=plan.needs_time,
        device_env=study.benchmark.device_env or backend.device_env,
        compile=lane(study.compile),
        benchmark=lane(study.benchmark),
        builds=backend.builds,
        without=plan.without,
        tuned_words=_tuned_words(plan),
        has_candidate_arguments=plan.has_candidate_arguments,
        cacheable=backend.cacheable,
        artifact_name=backend.artifact_name,
        shares_process=not (backend.forks or backend.external),
    )
