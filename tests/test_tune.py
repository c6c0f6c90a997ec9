"""`tuitune.tune`, from a script, a prompt and a notebook."""

import functools
import os
import re
import stat
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import tuitune
from tests.support import REPOSITORY

QUICK = {"select": {"finalists": 0}, "benchmark": {"iterations": 2, "timeout_s": 20}, "profile": {"use": []}}
(FIVE_LINES,) = [
    each
    for each in re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S)
    if "tuitune.tune(" in each
]
NUMBA = """
import numba, numpy as np, tuitune
@numba.njit
def total(x, STEP): return sum([x[at : at + STEP].sum() for at in range(0, len(x) - 1, STEP)]) + 0 // STEP
run = tuitune.tune(total, {"x": np.ones(4096)}, {"STEP": [0, 4, 512]}, lambda given: given["x"].sum())
"""
TORCH = """
import torch, tuitune
def product(a, b, ROWS): return torch.cat([part @ b for part in a.split(ROWS)])
given = {"a": torch.rand(64, 32).t(), "b": torch.rand(64, 16)}
run = tuitune.tune(product, given, {"ROWS": [0, 1, 32]}, lambda given: given["a"] @ given["b"])
"""
REPORT = """
print(run.best(), sorted(str(each.status) for each in run.candidates()))
assert all(max(run.samples(each.id)) < 0.2 for each in run.candidates("!failed")), "a JIT's compile was timed"
"""


def python(folder, *arguments, **options):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_readmes_five_lines_need_no_main_guard(tmp_path):
    assert len(FIVE_LINES.strip().splitlines()) == 5
    (tmp_path / "script.py").write_text(FIVE_LINES)
    done = python(tmp_path, "script.py")
    assert re.fullmatch(r"\{'ROWS': (8|64|512)\}\n", done.stdout)
    assert "ended" in done.stderr and "(at script.py:2)" in done.stderr
    (failed,) = tuitune.open_run(*tmp_path.glob("tuitune-runs/*")).candidates("failed")
    assert "def row_sums" in failed.error["trace"] and "bench.py" not in failed.error["trace"]


def test_a_module_that_tunes_as_it_is_imported_at_a_prompt(tmp_path):
    (tmp_path / "size.txt").write_text("5")
    (tmp_path / "helper.py").write_text("def twice(x): return 2 * x")
    (tmp_path / "mine.py").write_text(
        textwrap.dedent(f"""
        import dataclasses, helper, tuitune
        @dataclasses.dataclass
        class Sizes:
            count: int
        def arguments(workload, rng):
            return {{"x": rng.random(workload["N"]), "sizes": Sizes(int(open("size.txt").read()))}}
        def kernel(x, sizes, WAY):
            return helper.twice(x)[: sizes.count] + (WAY == "odd")
        run = tuitune.tune(kernel, arguments, {{"WAY": ["odd", "plain"]}}, lambda given: 2 * given["x"][:5],
                           workloads=[{{"N": 8}}, {{"N": 9}}], **{QUICK})
        """)
    )
    assert python(tmp_path, "-i", input="import mine\nmine.run.best(N=9)\n").stdout == "{'WAY': 'plain'}\n"
    run = tuitune.open_run(*tmp_path.glob("tuitune-runs/*"))
    with pytest.raises(tuitune.InputError, match=r"2 workloads\. Name one by its keys, such as N=8"):
        run.best()
    with pytest.raises(tuitune.InputError, match="no workload like that"):
        run.best(N=7)


def test_a_closure_gets_views_as_they_are_and_crashes_are_rows(tmp_path):
    whole, factor = np.arange(64.0).reshape(8, 8), 3

    def scale(x, same, SHAPE):
        assert x.strides == (8, 64) and np.shares_memory(x, same)
        return os.abort() if SHAPE == (0, 0) else x * (factor + (SHAPE == (4, 4)))

    space = {"SHAPE": [(0, 0), (1, 2), (2, 1), (2, 2), (4, 4)]}
    run = tuitune.tune(scale, {"x": whole.T, "same": whole}, space, out=tmp_path / "run", **QUICK)
    assert [each.status for each in run.candidates()] == ["run_error", "ok", "ok", "ok", "wrong"]
    assert run.best()["SHAPE"] in space["SHAPE"][1:4]
    assert stat.S_IMODE(run.path.stat().st_mode) == 0o700
    assert {stat.S_IMODE(each.stat().st_mode) for each in run.path.rglob("call.pickle")} == {0o600}
    assert run.rerun("status:wrong").wait().candidate(4).attempt == 2


@pytest.mark.parametrize("reference", [None, lambda given: [given["x"] * 2]])
def test_what_a_generator_yields_is_checked(tmp_path, reference):
    def doubled(x, A):
        yield x * (2 if A else 0)

    run = tuitune.tune(doubled, {"x": np.ones(4)}, {"A": range(4)}, reference, out=tmp_path / "run", **QUICK)
    assert [each.status for each in run.candidates()] == ["wrong", "ok", "ok", "ok"]


def test_an_async_function_is_not_timed_as_if_it_had_run(tmp_path):
    async def waited_for(A):
        return A

    (row,) = tuitune.tune(waited_for, {}, {"A": [1]}, out=tmp_path / "run", **QUICK).candidates()
    assert row.status == "run_error" and "asyncio.run" in row.error["summary"]


def test_a_reference_may_return_the_functions_dict_and_a_key_may_be_none(tmp_path):
    keys = {"reference": lambda given: {"sum": 3}, "search": {"budget": None}, **QUICK}
    run = tuitune.tune(lambda x, A: {"sum": x + A}, {"x": 1}, {"A": [1, 2]}, out=tmp_path / "run", **keys)
    assert [each.status for each in run.candidates()] == ["wrong", "ok"]


def test_best_refuses_where_nothing_stands(tmp_path):
    run = tuitune.tune(lambda A: A, {}, {"A": range(2)}, out=tmp_path / "run", **QUICK)
    with pytest.raises(tuitune.RunError, match="disputed"):
        run.best()


@pytest.mark.parametrize(
    ("function", "arguments", "keys", "said"),
    [
        (lambda x: x, {"x": 1}, {}, "unexpected keyword argument 'A'"),
        (lambda A: A, {"A": 1}, {}, "both an argument and a parameter"),
        (lambda x, A: x, [1], {}, "a dict of its arguments"),
        (lambda x, A: x, {"x": threading.Lock()}, {}, "the argument 'x' cannot be copied"),
        (functools.partial(lambda lock, A: A, threading.Lock()), {}, {}, "cannot be sent to a worker"),
        (lambda A: A, lambda workload: {}, {}, "lambda workload, rng"),
        (lambda A: A, lambda M, N: {}, {"workloads": [{"M": 1, "N": 2}]}, "lambda workload, rng"),
        (lambda A: A, {}, {"reference": 3}, "'reference' must be a function"),
        (lambda A: A, {}, {"constraint": ["A > 1"]}, "constraints"),
        (lambda A: A, {}, {"backend": "c"}, "tuitune.run"),
        (lambda A: A, {}, {"baseline": {"A": np.float32}}, "cannot hold"),
        (lambda x, A: x, {"x": 1}, {"workloads": [{"N": 1}, {"N": 2}]}, "every workload would time the same call"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(tmp_path, function, arguments, keys, said):
    with pytest.raises(tuitune.StudyError, match=said):
        tuitune.tune(function, arguments, {"A": [1, 2]}, out=tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()


def test_a_notebook_shows_the_progress_and_the_verdict(tmp_path):
    from jupyter_client.manager import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "k.json"))
    manager.start_kernel(cwd=tmp_path)
    client, messages = manager.blocking_client(), []
    try:
        client.start_channels()
        client.wait_for_ready(timeout=90)
        for cell in (FIVE_LINES, "run"):
            reply = client.execute_interactive(cell, output_hook=messages.append, timeout=200)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

    def shown(kind):
        return [each["content"]["data"] for each in messages if each["msg_type"] == kind]

    assert re.match(r"\d+(/\d+)? ended", shown("update_display_data")[0]["text/plain"])
    assert re.search(r"<pre>.*ROWS=\d", shown("execute_result")[0]["text/html"], re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "script", "best"), [("numba", NUMBA, "{'STEP': 512}"), ("torch", TORCH, "{'ROWS': 32}")]
)
def test_five_lines_tune_a_jit_and_tensors(tmp_path, package, script, best):
    pytest.importorskip(package)
    (tmp_path / "script.py").write_text(script + REPORT)
    # On a busy machine, threads that wait for a core give a tie.
    serial = os.environ | {"OMP_NUM_THREADS": "1"}
    assert python(tmp_path, "script.py", env=serial).stdout == f"{best} ['ok', 'ok', 'run_error']\n"


@pytest.mark.parametrize("key_of", [len, np.ndarray.tobytes])
def test_a_function_that_remembers_its_answer_does_not_win_with_fixed_arguments(tmp_path, key_of):
    known = {}

    def ordered(x, REMEMBERS):
        if not REMEMBERS or key_of(x) not in known:
            known[key_of(x)] = np.array(sorted(x))
        return known[key_of(x)]

    given, keys = {"x": np.random.default_rng(0).random(4000)}, QUICK | {"out": tmp_path / "run"}
    run = tuitune.tune(ordered, given, {"REMEMBERS": [False, True]}, lambda given: np.sort(given["x"]), **keys)
    assert run.best() == {"REMEMBERS": False}
    assert run.candidate(1).status == "wrong"
