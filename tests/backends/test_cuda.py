"""CUDA and Triton. They compile for real; they launch on a GPU if there is one, and on a stand-in driver."""

import json
import os
import struct
import subprocess

import pytest

import tuitune
from tests.backends.studies import HAS_GPU, IN_PLACE_HARNESS, STANDINS, example, needs, summaries, write
from tests.support import NO_FINALS, QUICK
from tuitune.backends import Candidate
from tuitune.study.plan import Plan
from tuitune.testing import BackendContract, Case

FIGURES = ("registers", "shared_bytes", "spill_store_bytes", "spill_load_bytes")
# The height is for the stand-in. On a GPU the further blocks only do the same work again.
GRID = [2, "1 + CASE * (CASE in (3, 6, 7))"]
HARNESS = IN_PLACE_HARNESS % ', "count": 256'
ARCH = "" if HAS_GPU else "sm_80"


def standin_driver(folder, source=STANDINS / "libcuda.c"):
    library = folder / "libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-o", library]
    subprocess.run(command, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


class CudaStudy:
    rejection = "uses too much shared data"
    advice = "'cuda.compiler'"
    build_metrics = FIGURES

    def write_study(self, folder):
        kernel = """
            #if CASE == 5
            #error skip: not for this shape
            #endif
            __global__ void twice(volatile float *out, const float *given, int count) {
                const int i = blockIdx.x * blockDim.x + threadIdx.x;
            #if CASE == 4
                __shared__ volatile float big[100000];
                big[i] = out[i];
            #endif
                if (CASE == 1 || CASE == 8) out[i] = CASE;
                if (CASE == 6) out[i + (1LL << 40)] = 0;
                // A minute or so: it ends by itself, should the test be killed first.
                for (const long long until = clock64() + 1e11; CASE == 7 && clock64() < until;) out[i] = 0;
                if (i < count) out[i] = given[i] * (CASE == 3 ? 3 : 2);
            }
        """
        write(folder, kernel_cu=kernel, harness_py=HARNESS)
        options = {"source": "kernel.cu", "function": "twice", "grid": GRID, "block": [128], "arch": ARCH}
        return {"backend": "cuda", "harness": "harness.py", "cuda": options}


class TritonStudy:
    rejection = "power of 2"
    advice = "triton>=3.6"
    build_metrics = FIGURES

    def write_study(self, folder):
        kernel = """
            import triton
            import triton.language as tl

            @triton.jit
            def twice(out, given, count, CASE: tl.constexpr):
                tl.static_assert(CASE != 5, "skip: not for this shape")
                at = tl.program_id(0) * 128 + tl.arange(0, 48 if CASE == 4 else 128)
                if CASE == 1 or CASE == 8:
                    at = at ^ CASE
                if CASE == 6:
                    tl.store(out + at.to(tl.int64) + (1 << 40), 0.0)
                if CASE == 7:
                    until_ns = tl.extra.cuda.globaltimer() + 50 * 10**9
                    while tl.extra.cuda.globaltimer() < until_ns:
                        tl.store(out + at, 0.0)
                tl.store(out + at, tl.load(given + at) * (3 if CASE == 3 else 2), at < count)
        """
        write(folder, kernel_py=kernel, harness_py=HARNESS)
        options = {"source": "kernel.py", "function": "twice", "grid": GRID, "arch": ARCH}
        return {"backend": "triton", "harness": "harness.py", "triton": options}


@pytest.mark.gpu
class OnTheGpu(BackendContract):
    def has_device(self):
        return HAS_GPU


class OnAStandInDriver(BackendContract):
    cases = frozenset(Case) - {Case.REJECTED, Case.SKIPPED}
    hang_timeout_s = 2
    # The stand-in needs the bindings, and so is tested only where the toolchain is.
    test_a_missing_toolchain_is_one_message = None

    def write_study(self, folder):
        return {**self.study.write_study(folder), "benchmark": {"env": standin_driver(folder)}}


@needs("cuda", program="nvcc")
class TestCudaContract(CudaStudy, OnTheGpu):
    pass


@needs("cuda", "triton")
class TestTritonContract(TritonStudy, OnTheGpu):
    pass


@needs("cuda", program="nvcc")
class TestCudaContractOnAStandInDriver(OnAStandInDriver):
    study = CudaStudy()


@needs("cuda", "triton")
class TestTritonContractOnAStandInDriver(OnAStandInDriver):
    study = TritonStudy()


def cuda_study(project, kernel, space, options=""):
    study = f"""
        backend = "cuda"
        space = {space}
        [cuda]
        source = "kernel.cu"
        function = "twice"
        grid = [2]
        block = [128]
        arch = "sm_80"
        {options}
    """
    write(project.folder, kernel_cu=kernel, study_toml=study)


@needs(program="nvcc")
def test_parameter_names_do_not_rewrite_cudas_headers(project):
    kernel = """
        #include <cuda_fp16.h>
        #include "own.h"
        __global__ void twice(half *out) { __shared__ half kept[SIZE]; kept[threadIdx.x] = out[a];
            __syncthreads(); out[threadIdx.x] = kept[SIZE - 1 - threadIdx.x]; }
    """
    cuda_study(project, kernel, "{ T = [4], a = [1] }")
    project.write("own.h", '#include "cuda_bf16.h"\nconstexpr int SIZE = T * 128;')
    project.run("--compile-only")
    (row,) = project.candidates()
    assert (row["status"], row["metrics"].get("shared_bytes")) == ("compiled", 1024), row

    project.edit("own.h", "128", "256")
    project.out = project.root / "after the edit"
    project.run("--compile-only")
    assert project.candidates()[0]["metrics"]["shared_bytes"] == 2048


@needs(program="nvcc")
def test_a_header_is_included_only_where_nvcc_would_include_it(project):
    kernel = """
        #ifdef __HIPCC__
        #include <hip.h>
        #elif T == 2
        #include <absent.h>
        #else
        #include <cuda_fp16.h>
        #endif
        /*
        #include <hip.h>
        */
        __global__ void twice() {}
    """
    cuda_study(project, kernel, "{ T = [1, 2] }", 'flags = ["-isystem", "vendor"]')
    project.write("vendor/hip.h", "#error only for HIP\n")
    project.run("--compile-only")
    rows = project.by("T")
    assert rows[1]["status"] == "compiled"
    assert "absent.h: No such file" in rows[2]["error"]["summary"]


@needs(program="nvcc")
def test_registers_and_spills_are_the_named_kernels_and_follow_a_flag(project):
    kernel = """
        __global__ void idle() {}
        __global__ void twice(float *out, int rounds) {
            float kept[64];
            for (int i = 0; i < 64; i++) kept[i] = out[i * 128 + threadIdx.x];
            while (rounds--)
                #pragma unroll
                for (int i = 0; i < 64; i++) kept[i] = kept[i] * kept[63 - i] + kept[(i * i + 1) % 64];
            for (int i = 0; i < 64; i++) out[i * 128 + threadIdx.x] = kept[i];
        }
        __global__ void also_idle() {}
    """
    cuda_study(project, kernel, "{ LIMIT = [32, 128] }", 'flags = ["-maxrregcount=${LIMIT}"]')
    project.run("--compile-only")
    tight, roomy = (project.by("LIMIT")[limit]["metrics"] for limit in (32, 128))
    assert tight["registers"] == 32 and tight["spill_store_bytes"] > 0
    assert roomy["registers"] > 64 and roomy["spill_store_bytes"] == 0


@needs(program="nvcc")
def test_a_launch_that_no_gpu_takes_is_refused_without_one(project):
    cuda_study(project, "__global__ void twice() {}", "{ X = [1, 2, 3, 4] }", 'dynamic_shared_bytes = "(X == 3) << 20"')
    project.edit("study.toml", "[128]", '["[2048, 0.5, 32, 32][X - 1]"]')
    project.edit("study.toml", "grid = [2]", 'grid = [2, "16**X"]')
    project.tuitune("check", project.study, status=1)
    project.start("run", project.study, "--out", project.out, "--compile-only").communicate()
    threads, fraction, shared, blocks = summaries(project)
    assert threads.startswith("Too many threads: 2,048")
    assert "is 0.5, and must be a whole number" in fraction
    assert shared.startswith("Too much shared memory: 1,048,576 bytes")
    assert blocks.startswith("Too many blocks: the grid is [2, 65536, 1]")


@needs(program="nvcc")
def test_a_path_that_nvccs_shell_would_expand_is_refused(project):
    cuda_study(project, "__global__ void twice() {}", "{ X = [1] }")
    project.out = project.root / "$(touch expanded)"
    assert "passes paths through a shell" in project.run("--compile-only", status=1).stderr
    assert not list(project.root.rglob("expanded"))


@needs("cuda", program="nvcc")
def test_on_a_stand_in_driver_l2_is_flushed_and_arguments_are_counted(project):
    kernel = "__global__ void twice(float *out, const float *given, int count) {}"
    cuda_study(project, kernel, "{ X = [1] }", "flush_l2 = true")
    project.write("harness.py", HARNESS)
    project.write("study.toml", 'harness = "harness.py"\n' + project.study.read_text() + NO_FINALS + QUICK)
    project.env |= standin_driver(project.root)
    project.run()
    (log,) = project.out.rglob("benchmark.log")
    assert log.read_text().count("set 8192 bytes") == 3

    for count, cause in (("", "takes 3 arguments"), (', "count": np.int64(256)', "'count' has 8 bytes")):
        project.write("harness.py", IN_PLACE_HARNESS % count)
        project.out = project.root / cause
        project.run(status=1)
        assert cause in summaries(project)[0]


@needs("cuda", program="nvcc")
def test_on_a_stand_in_driver_a_stray_write_and_a_kernels_own_limit_are_named(project):
    kernel = "__global__ void twice(float *out, const float *given, int count) {}"
    cuda_study(project, kernel, "{ X = [0, 1, 2] }")
    project.edit("study.toml", "grid = [2]", 'grid = [2, "1 + (X == 0)"]')
    project.edit("study.toml", "[128]", '["1024 if X == 1 else 128"]')
    project.write("harness.py", HARNESS)
    project.write("study.toml", 'harness = "harness.py"\n' + project.study.read_text() + NO_FINALS + QUICK)
    project.env |= standin_driver(project.root)
    project.run()
    stray, threads = summaries(project)
    assert stray == "Wrote out of bounds, past the end of 'out' (4 bytes or more)"
    assert threads.endswith("__launch_bounds__ allow 512")


@needs("triton")
def test_triton_takes_warps_and_stages_and_names_too_much_shared_memory(project):
    space = {"BLOCK_M": [64], "BLOCK_N": [64], "num_warps": [8], "num_stages": [4, 40]}
    example(project, "triton", space)
    project.edit("study.toml", "[triton]", '[triton]\narch = "sm_80"')
    project.run("--compile-only")
    rows = project.by("num_stages")
    assert 0 < rows[2]["metrics"]["shared_bytes"] < rows[4]["metrics"]["shared_bytes"]
    assert rows[2]["metrics"]["registers"] != rows[4]["metrics"]["registers"]
    assert rows[40]["error"]["summary"].startswith("Too much shared memory")


@needs("triton")
def test_triton_names_too_much_tensor_memory(project):
    kernel = """
        import triton, triton.language as tl
        @triton.jit
        def product(out, given, WIDTH: tl.constexpr):
            rows, depths, columns = tl.arange(0, 256)[:, None], tl.arange(0, 16), tl.arange(0, WIDTH)[None, :]
            left = tl.load(given + rows * 16 + depths[None, :])
            right = tl.load(given + depths[:, None] * WIDTH + columns)
            tl.store(out + rows * WIDTH + columns, tl.dot(left, right))
    """
    harness = """
        import numpy as np
        def arguments(workload, rng):
            return {"out": np.zeros(256 * 512, np.float32), "given": np.ones(16 * 512, np.float16)}
    """
    study = """
        backend = "triton"
        harness = "harness.py"
        space = { WIDTH = [64, 512], num_warps = [8] }
        triton = { source = "kernel.py", function = "product", grid = [1], arch = "sm_100" }
    """
    write(project.folder, kernel_py=kernel, harness_py=harness, study_toml=study)
    project.run("--compile-only")
    assert summaries(project) == ["Too much tensor memory: 1,024 columns, and sm_100 has 512"]


@needs("triton")
def test_triton_takes_tuples_types_and_a_numpy_scalars_own_type(project):
    kernel = """
        import triton, triton.language as tl
        @triton.jit
        def add(out, pair, scale, TYPE: tl.constexpr):
            tl.store(out, (tl.load(pair[0]).to(TYPE) + tl.load(pair[1])) * scale)
    """
    harness = """
        import numpy as np
        def arguments(workload, rng):
            return {"out": np.zeros(1), "pair": (np.ones(1), np.ones(1)), "scale": np.float64(0.1)}
    """
    study = """
        backend = "triton"
        harness = "harness.py"
        space = { TYPE = ["<tl.float32>"], num_ctas = [2] }
        triton = { source = "kernel.py", function = "add", grid = [3], arch = "sm_90" }
    """
    write(project.folder, kernel_py=kernel, harness_py=harness, study_toml=study)
    project.run("--compile-only")
    launch = json.loads(next(project.out.rglob("launch.json")).read_text())
    assert [each.get("array") or each["bytes"] for each in launch["arguments"][:4]] == [
        *("out", "pair[0]", "pair[1]"),
        struct.pack("d", 0.1).hex(),
    ]
    assert (launch["grid"], launch["cluster_blocks"]) == ([6, 1, 1], 2)


EXAMPLES = ["cuda", "triton"]


@needs("cuda", "triton", program="nvcc")
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_compiles_with_its_metrics(project, name):
    example(project, name, finals=True)
    project.edit("study.toml", f"[{name}]", f'[{name}]\narch = "sm_90"')
    project.run("--compile-only", "--budget", 3)
    assert project.statuses() == {"compiled": 3}
    assert all(row["metrics"]["registers"] > 0 < row["metrics"]["shared_bytes"] for row in project.candidates())


@needs(program="nvcc")
def test_without_an_arch_it_asks_for_one_or_builds_for_the_first_gpu_that_a_stand_in_lists(project):
    cuda_study(project, "__global__ void twice() {}", "{ X = [1] }")
    project.edit("study.toml", 'arch = "sm_80"', "")
    project.write("bin/nvidia-smi", "#!/bin/sh\necho No devices were found").chmod(0o755)
    project.env["PATH"] = f"{project.folder / 'bin'}:{os.environ['PATH']}"
    assert "set 'cuda.arch'" in project.run("--compile-only", status=1).stderr
    project.out = project.root / "with a GPU"
    project.write("bin/nvidia-smi", "#!/bin/sh\nprintf '9.0\\n8.6\\n'")
    project.run("--compile-only")
    assert tuitune.open_run(project.out).environment["arch"] == "sm_90"


VIEWS = """
import numpy as np

def arguments(workload, rng):
    line = rng.standard_normal(300, np.float32)
    return {"out": line[3:35], "given": line[2:34], "count": 32}

def reference(arguments):
    # Each value is read just after it was written.
    return {"out": float(arguments["given"][0]) * 2.0 ** np.arange(1, 33)}
"""


@needs("cuda", program="nvcc")
def test_on_a_stand_in_driver_views_share_their_memory_and_a_list_is_refused(project):
    cuda_study(project, "__global__ void twice(float *out, const float *given, int count) {}", "{ X = [1] }")
    project.write("harness.py", VIEWS)
    project.write("study.toml", 'harness = "harness.py"\n' + project.study.read_text() + NO_FINALS + QUICK)
    project.env |= standin_driver(project.root)
    project.run()
    project.edit("harness.py", "line[3:35]", "[line[3:35]]")
    assert "'out' is a list of arrays" in project.tuitune("resume", project.out, status=1).stderr


@needs("triton")
def test_triton_counts_on_alignment_only_where_the_harness_gives_it(project):
    kernel = """
        import triton, triton.language as tl
        @triton.jit
        def twice(out, given):
            at = tl.arange(0, 1024)
            tl.store(out + at, 2 * tl.load(given + at))
    """
    harness = """
        import numpy as np
        def arguments(workload, rng):
            return {"out": np.zeros(1024, np.float32), "given": np.ones(1030, np.float32)[workload["START"] :]}
    """
    study = """
        backend = "triton"
        harness = "harness.py"
        workloads = [{ START = 4 }, { START = 1 }]
        space.num_warps = [4]
        triton = { source = "kernel.py", function = "twice", grid = [1], arch = "sm_80" }
    """
    write(project.folder, kernel_py=kernel, harness_py=harness, study_toml=study)
    project.run("--compile-only")
    assert ["ld.global.v4" in path.read_text() for path in sorted(project.out.rglob("*.ptx"))] == [True, False]


@needs(program="nvcc")
def test_one_cubin_serves_each_size_with_its_own_grid(tmp_path):
    write(tmp_path, kernel_cu="#ifdef N\n#error\n#endif\n__global__ void f() {}")
    options = {"source": "kernel.cu", "function": "f", "grid": ["cdiv(N, T)"], "block": ["T"], "arch": "sm_80"}
    keys = {"backend": "cuda", "workloads": {"N": [64, 640]}, "space": {"T": [32]}, "compile": {"without": ["N"]}}
    study = tuitune.study_from_dict({**keys, "cuda": options}, tmp_path)
    rows = tuitune.run(study, out=tmp_path / "run", compile_only=True).candidates()
    assert [(row.status, row.cached) for row in rows] == [("compiled", False), ("compiled", True)]
    backend, (folder, _) = Plan(study).backend, sorted((tmp_path / "run/candidates").glob("**/launch.json"))
    backend.without = ["N"]
    launches = [backend.launch_of(Candidate(0, {"T": 32}, {"N": n}, folder.parent, folder)) for n in (64, 640)]
    assert [launch.grid for launch in launches] == [[2, 1, 1], [20, 1, 1]]
