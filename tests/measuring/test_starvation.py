"""Telling threads that wait for other work from threads that wait for each other."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.measuring.studies import DOUBLING, study
from tests.measuring.test_conditions import C_KERNEL, needs_cores
from tuitune.workers.child.measuring.starvation import starved_share


@pytest.mark.parametrize(
    ("waited_s", "cpu_s", "share"),
    [(0, 1, 0), (6, 2, 0), (0.5, 1.5, 0.5), (3, 0.5, 1)],
    ids=["half idle", "too many threads", "one core shared", "all taken"],
)
def test_only_waits_for_cores_that_the_kernel_did_not_use_count(waited_s, cpu_s, share):
    assert starved_share(waited_s, cpu_s, wall_s=1, cores=2) == share


@needs_cores
@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs the scheduler's statistics")
def test_a_threaded_kernel_on_busy_cores_is_marked_and_a_serial_one_is_not(project):
    cores = sorted(os.sched_getaffinity(0))[:2]
    if cores[1] != cores[0] + 1:
        pytest.skip("needs two cores in a row")
    source = C_KERNEL % "\n#pragma omp parallel num_threads(CASE + 1)\nwork(0);"
    keys = f'sample_time_s = 0.2\ndevices = ["cpu{cores[0]}-{cores[1]}"]'
    study(project, source, DOUBLING, cases=2, keys=keys, options='flags = ["-fopenmp"]')
    spin = "import os\nos.sched_setaffinity(0, [%d])\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    rivals = [subprocess.Popen([sys.executable, "-c", spin % core]) for core in cores * 2]
    try:
        project.run()
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert ["starved_share" in row["metrics"] for row in project.candidates()] == [False, True]
