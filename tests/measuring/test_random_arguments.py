"""Whatever the arguments' types, layouts and aliasing, the right kernel passes and a subtly wrong one does not."""

import collections
import pickle
from pathlib import Path

import pytest

from tests.measuring import random_problem
from tests.support import NO_FINALS, QUICK
from tuitune.backends import CandidateError, Skip
from tuitune.workers.child.checking.tolerance import Tolerances
from tuitune.workers.child.measuring import harness as harnesses
from tuitune.workers.child.measuring.buffers import Buffers

SOURCE = Path(random_problem.__file__)
SEEDS = 300


def test_the_right_kernel_always_passes_and_a_wrong_one_never(monkeypatch):
    monkeypatch.setattr(harnesses, "import_file", lambda path: random_problem)
    harness, caught = harnesses.Harness(SOURCE, Tolerances(), []), collections.Counter()

    def call_and_check(buffers, fault):
        returned = random_problem.kernel(**buffers.arguments, FAULT=fault)
        buffers.check_fences()
        harness.check(inputs, buffers, returned)

    for seed in range(SEEDS):
        inputs = pickle.loads(pickle.dumps(harness.make_inputs({"SEED": seed})))
        for fault in random_problem.FAULTS:
            with pytest.raises((CandidateError, Skip)) as raised:
                call_and_check(Buffers(inputs.arguments), fault)
                print(f"Passed with the seed {seed} and the fault '{fault}'")
            caught[fault] += raised.type is not Skip
        buffers = Buffers(inputs.arguments)
        for _ in range(2):
            call_and_check(buffers, "none")
            buffers.restore()
    assert min(caught[fault] for fault in random_problem.FAULTS) > SEEDS / 20, caught


def test_the_same_holds_in_a_run(project):
    project.write("problem.py", SOURCE.read_text())
    study = f"""
        backend = "python"
        harness = "problem.py"
        workloads = [{", ".join(f"{{ SEED = {seed} }}" for seed in range(SEEDS, SEEDS + 20))}]
        constraints = ["FAULT == 'none' or SEED % 5 == 0"]
        space = {{ FAULT = ["none", "one value"] }}
        python = {{ source = "problem.py", function = "kernel" }}
    """
    project.write("study.toml", study + QUICK + NO_FINALS)
    project.run()
    found = collections.Counter((row["params"]["FAULT"], row["status"]) for row in project.candidates())
    assert found == {("none", "ok"): 20, ("one value", "wrong"): 4}
