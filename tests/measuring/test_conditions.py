"""A threaded kernel gets the usable cores, and work that is queued on a GPU is waited for."""

import os
import subprocess

import pytest

from tests.kernels import command_study
from tests.measuring.studies import DOUBLING, harness, study, summaries
from tests.support import REPOSITORY
from tuitune.engine.local.cores import cgroup_cpu_limit, plan_cores, usable_cores

CORES = len(plan_cores(None, "auto", usable_cores(), cgroup_cpu_limit()).for_threads)
needs_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")
KEYS = "warmup = 0\niterations = 1"
C_KERNEL = """
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
static void *work(void *out) { for (volatile int i = 0; i < 100000; i++); return 0; }
void kernel(double *out, const double *x) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    printf("%%d\\n", CPU_COUNT(&cores));
    %s
    for (int i = 0; i < 256; i++) out[i] = 2 * x[i];
}
"""
PYTHON_KERNEL = """
import concurrent.futures, os
import numpy as np
SQUARE = np.ones((400, 400))
POOL = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
def kernel(out, x, CASE):
    print(len(os.sched_getaffinity(0)))
    %s
    out[:] = 2 * x
"""


def cores_when_timed(project):
    """The fewest that any call had. Only timed calls are kept to one."""
    assert summaries(project) == ["ok"]
    return min(map(int, (project.out / "candidates/0-1/benchmark.log").read_text().split()))


@needs_cores
@pytest.mark.parametrize(
    ("backend", "statement", "cores"),
    [
        ("c", "", 1),
        ("c", "\n#pragma omp parallel\nwork(0);", CORES),
        ("c", "pthread_t other; pthread_create(&other, 0, work, 0); pthread_join(other, 0);", CORES),
        ("python", "", 1),
        ("python", "SQUARE @ SQUARE", CORES),
        ("python", "list(POOL.map(np.sort, SQUARE))", CORES),
    ],
)
def test_only_a_threaded_kernel_gets_all_the_cores(project, backend, statement, cores):
    source, options = (C_KERNEL, 'flags = ["-fopenmp"]') if backend == "c" else (PYTHON_KERNEL, "")
    # The reference's own use of BLAS says nothing of the kernel.
    text = harness(
        "dict(out=np.zeros(256), x=rng.random(256))",
        "dict(out=(np.ones((256, 256)) @ np.ones((256, 256)))[0] * x / 128)",
    )
    study(project, source % statement, text, keys=KEYS, options=options, backend=backend)
    said = project.run().stderr
    assert cores_when_timed(project) == cores
    assert ("'benchmark.devices'" in said) == (cores > 1)


@needs_cores
def test_a_named_core_is_kept(project):
    keys = f'{KEYS}\ndevices = ["cpu{min(os.sched_getaffinity(0))}"]'
    study(project, C_KERNEL % "\n#pragma omp parallel\nwork(0);", DOUBLING, keys=keys, options='flags = ["-fopenmp"]')
    project.run()
    assert cores_when_timed(project) == 1


@needs_cores
@pytest.mark.parametrize(("flag", "cores"), [("-O1", 1), ("-fopenmp", CORES)])
def test_a_program_that_links_to_threads_gets_all_the_cores(project, flag, cores):
    main = 'int main() { double x[256] = {0}; kernel(x, x); puts("{\\"time_s\\": 1}"); }'
    project.write("main.c", C_KERNEL % "\n#pragma omp parallel\nwork(0);" + main)
    subprocess.run(["cc", flag, "main.c", "-o", "main"], cwd=project.folder, check=True)
    command_study(project, "{study_dir}/main", "X = [1]")
    project.run()
    assert str(cores) in (project.out / "candidates/0-1/benchmark.log").read_text().splitlines()


ON_GPU = """
import time
import torch

def load(params, workload, directory):
    on_gpu = []
    def kernel(out, x):
        on_gpu.extend([] if on_gpu else [x.copy()])
        def work():
            out[:] = 2 * on_gpu[0]
        torch.cuda.launch(work, 0.01)
    return kernel
"""


def test_work_that_pytorch_has_queued_is_waited_for(project):
    study(project, ON_GPU, DOUBLING, backend="python")
    project.write("torch.py", (REPOSITORY / "tests/backends/standins/torch.py").read_text())
    project.run()
    assert summaries(project) == ["ok"], "it may copy its inputs to the GPU once"
    assert project.candidates()[0]["time_s"] >= 0.01


def test_cold_caches_are_refused_where_they_cannot_be_had(project):
    command_study(project, "true", extra='[benchmark]\ncache = "cold"')
    assert "'benchmark.cache'" in project.run(status=2).stderr
