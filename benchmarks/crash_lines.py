"""What it costs to find the lines of crashes, from the journals of two sweeps of one C kernel.

python benchmarks/crash_lines.py [CANDIDATES] [COMPILER]
"""

import json
import statistics
import sys

from common import TUITUNE, scratch, timed

KERNEL = """
static float *volatile nowhere;

static inline void tile(float *c, const float *a, const float *b, int i0, int k0) {
    for (int i = i0; i < i0 + TILE && i < 96; i++)
        for (int k = k0; k < k0 + TILE && k < 96; k++)
            for (int j = 0; j < 96; j++) c[i * 96 + j] += a[i * 96 + k] * b[k * 96 + j];
    if (CRASHES) nowhere[TILE] = c[0];
}

void gemm(float *c, const float *a, const float *b) {
    for (int i = 0; i < 96 * 96; i++) c[i] = 0;
    for (int i = 0; i < 96; i += TILE)
        for (int k = 0; k < 96; k += TILE) tile(c, a, b, i, k);
}
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    a, b = rng.standard_normal((2, 96, 96), np.float32)
    return {"c": np.zeros((96, 96), np.float32), "a": a.copy(), "b": b.copy()}

def reference(arguments):
    return {"c": arguments["a"] @ arguments["b"]}
"""
STUDY = """
backend = "c"
harness = "harness.py"
constraints = ["CRASHES == {crashes} or (TILE == 1 and CRASHES == 0)"]
space = {{ TILE = {{ min = 1, max = {count} }}, CRASHES = [0, 1] }}
c = {{ source = "kernel.c", function = "gemm", compiler = "{compiler}", flags = ["-O3"] }}
select = {{ finalists = 0 }}
"""


def sweep(folder, count, compiler, crashes):
    """Its events. One candidate is always sound, so that the run has a result."""
    (folder / "study.toml").write_text(STUDY.format(count=count, compiler=compiler, crashes=crashes))
    timed([*TUITUNE, "run", folder, "--headless", "--out", run := folder / f"run-{crashes}"])
    return [json.loads(line) for line in (run / "events.jsonl").read_text().splitlines()]


def searches_s(events):
    """From the start of each search for a line to its row's result."""
    searches = [each for each in events if each["event"] == "started" and each.get("purpose") == "locate"]
    started = {each["id"]: each["at"] for each in searches}
    return [each["at"] - started[each["id"]] for each in events if each["event"] == "ended" and each["id"] in started]


count, compiler = int((sys.argv[1:] or [40])[0]), (sys.argv[2:] or ["gcc"])[0]
with scratch() as folder:
    (folder / "kernel.c").write_text(KERNEL)
    (folder / "harness.py").write_text(HARNESS)
    print(f"{count} sound candidates: {len(searches_s(sweep(folder, count, compiler, 0)))} searches for a line")
    events = sweep(folder, count, compiler, 1)
    named = sum("at kernel.c:8 " in each["error"]["summary"] for each in events if each.get("error"))
    costs_s = searches_s(events)
    print(
        f"{count} that crash: {named} have the right line, from {len(costs_s)} searches. "
        f"Median {statistics.median(costs_s):.2f} s, longest {max(costs_s):.2f} s"
    )
