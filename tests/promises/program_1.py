"""A user's program, written against the first release. It runs in an empty folder, and is never changed."""

import asyncio
import csv
import json
import subprocess
import sys
from pathlib import Path

import tuitune

Path("kernel.py").write_text("""
from tuitune import Skip

def scale(out, x, STEP):
    if STEP == 4:
        raise Skip("too wide")
    out[:] = x * (3 if STEP == 3 else 2)
""")
Path("harness.py").write_text("""
import numpy as np

def arguments(workload, rng):
    return {"out": np.zeros(workload["N"]), "x": rng.standard_normal(workload["N"])}

def reference(arguments):
    return {"out": 2 * arguments["x"]}

def profile(call, candidate):
    call()
    assert candidate.directory.is_dir() and candidate.artifact.parent == candidate.directory and candidate.id >= 0
    return {"cost": candidate.params["STEP"] * candidate.workload["N"]}
""")


def command(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "tuitune", *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


study = tuitune.Study(
    name="scale",
    backend="python",
    options={"source": "kernel.py", "function": "scale"},
    directory=".",
    harness="harness.py",
    workloads=[{"N": 8}, {"N": 16}],
    constraints=["STEP < 5"],
    baseline={"STEP": 2},
    space={"STEP": tuitune.Range(min=1, max=5, step=1)},
    metrics={"double": "2 * cost"},
    compile=tuitune.Compile(jobs=1, timeout_s=60),
    benchmark=tuitune.Benchmark(warmup=0, iterations=3, reset=True, env={"A": "1"}),
    check=tuitune.Check(rtol=1e-6, atol=0),
    roofline=tuitune.Roofline(flops="N"),
    search=tuitune.Search(strategy="grid", seed=1),
    select=tuitune.Select(objective="cost", direction="min", margin=0.02, strict=True),
)
run = tuitune.run(study, out="first", compile_jobs=1)
assert (run.name, run.state, run.path.name) == ("scale", "finished", "first")
assert "host" in run.environment and isinstance(run.warnings, list)

verdict = run.verdicts()[0]
best = run.candidate(verdict.best)
assert (verdict.workload, verdict.kind, verdict.tied, verdict.unresolved) == ({"N": 8}, "winner", [], [])
assert (verdict.value, round(verdict.speedup, 6)) == (8, 2)
assert (best.params, best.status, best.checked, best.metrics["double"]) == ({"STEP": 1}, tuitune.Status.OK, True, 16)
assert sorted(run.samples(best.id))[1] == best.time_s
assert [each.status for each in run.candidates("N=8 !status:ok")] == ["wrong", "skipped"]
assert run.compromise().params == {"STEP": 1}
assert {each.params["STEP"] for each in run.pareto("cost", "max:double")} == {1, 2}
frame = run.to_frame("!failed")
assert {"status", "N", "STEP", "time_s", "cost", "flops_per_s", "error", "stale", "duplicate_of"} <= set(frame)
assert frame.loc[best.id, "STEP"] == 1

exported = json.loads(command("export", "first", "--format", "json", "--filter", "failed N=8"))
assert exported["schema"] == 1
assert {"name": "scale", "source": "tuitune", "state": "finished", "runner_pid": None}.items() <= exported[
    "run"
].items()
assert {"workload": {"N": 8}, "kind": "winner", "best": best.id}.items() <= exported["verdicts"][0].items()
(wrong,) = exported["candidates"]
expected = {"id": 2, "workload": {"N": 8}, "params": {"STEP": 3}, "status": "wrong", "attempt": 1, "time_s": None}
expected |= {"duplicate_of": None, "cached": False, "stale": False, "checked": True, "metrics": {}}
assert expected.items() <= wrong.items() and wrong["device"].startswith("cpu")
assert wrong["error"]["stage"] == "benchmark" and wrong["error"]["summary"] in wrong["error"]["trace"]
rows = list(csv.DictReader(run.export("csv").splitlines()))
assert [rows[2][name] for name in ("id", "status", "workload.N", "STEP", "time_s")] == ["2", "wrong", "8", "3", ""]
assert len(json.loads(run.export("t4", "N=8"))["results"]) == 4
assert "| " in run.export("markdown")

assert run.rerun("failed N=8", timeout_s=30).wait().candidate(2).attempt == 2
command("run", "first/study/study.toml", "--out", "second", "--headless", "--strategy", "grid", "--budget", "2")
assert len(tuitune.open_run("second").resume(budget=3).wait().candidates()) == 6
assert "winner" in command("show", "second")
command("compare", "first", "second", "--fail-over", "10")
command("repro", "first", "2", status=1)
command("check", "missing.toml", status=2)
changes = tuitune.compare(run, "second")
assert (changes.matched, changes.newly_failing, changes.regressions(10)) == (6, [], [])

loaded = tuitune.load_study("first/study/study.toml")
assert len(asyncio.run(tuitune.run_async(loaded, "third", budget=1, strategy="random", seed=0)).candidates()) == 2
try:
    tuitune.study_from_dict({"backend": "python", "spce": {}}, ".")
except tuitune.StudyError as error:
    assert isinstance(error, tuitune.InputError) and isinstance(error, tuitune.TuituneError)
else:
    raise AssertionError("a mistake was let through")
