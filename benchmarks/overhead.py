"""The runner's own CPU time and memory for each candidate, with real workers in both lanes.

python benchmarks/overhead.py [CANDIDATES...]
"""

import resource
import subprocess
import sys
from pathlib import Path

from common import scratch

STUDY = """
backend = "command"
[space]
X = {{ min = 1, max = {count} }}
[command]
compile = "echo {{X}} > {{artifact}}"
benchmark = '''echo '{{"time_s": '{{X}}}}'''
inputs = ["source"]
[select]
finalists = 0
"""


def run_in_this_process(folder):
    from tuitune.engine import launch
    from tuitune.model.candidate import Status
    from tuitune.store.run_directory import RunSettings
    from tuitune.study.document import load_study
    from tuitune.study.plan import Plan

    before = resource.getrusage(resource.RUSAGE_SELF)
    plan = Plan(load_study(folder))
    table = launch.run_here(launch.create_run(plan, RunSettings(), folder / "run"), plan=plan)
    after = resource.getrusage(resource.RUSAGE_SELF)
    assert table.having([Status.OK]).all()
    cpu_ms = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e3 / len(table)
    print(f"{len(table):>7,} candidates: {cpu_ms:.2f} ms of CPU each, peak {after.ru_maxrss / 1024:.0f} MB")


if sys.argv[1:2] == ["--in"]:
    run_in_this_process(Path(sys.argv[2]))
else:
    for count in sys.argv[1:] or (2000, 20000):
        with scratch() as folder:
            (folder / "study.toml").write_text(STUDY.format(count=count))
            (folder / "source").touch()
            subprocess.run([sys.executable, __file__, "--in", folder], check=True)
