"""What only a real NVIDIA GPU can show. `pytest -m gpu` runs these, and the contract in test_cuda.py."""

import re
import shutil
import subprocess

import pytest

import tuitune
from tests.backends.studies import HAS_GPU, IN_PLACE_HARNESS, example, needs, write
from tests.support import NO_FINALS, REPOSITORY, TUITUNE

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")]
needs_cuda = needs("cuda", program="nvcc")
needs_triton = needs("cuda", "triton")


def write_study(project, backend, kernel, harness, head, options="grid = [2]", benchmark=""):
    """One compiler, so that the candidates are measured in their order."""
    source = "kernel.cu" if backend == "cuda" else "kernel.py"
    project.write(source, kernel)
    project.write("harness.py", harness)
    tables = f'[{backend}]\nsource = "{source}"\nfunction = "kernel"\n{options}\n[benchmark]\n{benchmark}\n'
    project.write(
        "study.toml", f'backend = "{backend}"\nharness = "harness.py"\n{head}\n{tables}[compile]\njobs = 1\n{NO_FINALS}'
    )


def assert_each_fails_and_the_next_is_ok(project, failures):
    """The failures are the odd values of CASE, in order."""
    rows = project.by("CASE")
    for index, (status, words) in enumerate(failures):
        failed, after = rows[2 * index + 1], rows[2 * index + 2]
        assert failed["status"] == status and words in failed["error"]["summary"], failed
        assert (after["status"], after["checked"], after["duplicate_of"]) == ("ok", True, None), after


@needs("cuda", "triton", program="nvcc")
@pytest.mark.parametrize("name", ["cuda", "triton"])
def test_the_example_from_init_to_a_warm_cache(project, name):
    project.tuitune("init", name, project.folder)
    assert "ok: " in project.tuitune("check", project.study).stdout
    project.run("--headless")
    assert {(row["status"], row["checked"]) for row in project.candidates()} == {("ok", True)}
    assert project.verdict()["kind"] in ("winner", "tie")
    environment = tuitune.open_run(project.out).environment
    assert environment["gpu"].endswith(f"({environment['arch']})")
    assert "tflops" in project.tuitune("show", project.out).stdout
    # As under a profiler, where each launch waits for its kernel.
    project.env["CUDA_LAUNCH_BLOCKING"] = "1"
    assert "ok: " in project.tuitune("repro", project.out, project.verdict()["best"]).stdout
    del project.env["CUDA_LAUNCH_BLOCKING"]

    project.out = project.root / "again"
    project.run()
    assert {(row["status"], row["cached"]) for row in project.candidates()} == {("ok", True)}


CUDA_FAILURES = """
    #include <cassert>
    __global__ void __launch_bounds__(256) kernel(volatile float *out, const float *given) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = CASE;
        if (CASE == 1) out[i + (1LL << 40)] = 0;
        if (CASE == 3) out[i + 1] = 0;
        if (CASE == 5 && i == 0) out[-1000] = 0;
        for (const long long until = clock64() + 1e11; CASE == 7 && clock64() < until;) out[i] = 0;
        if (CASE == 9) __trap();
        assert(CASE != 11 || i != 5);
        if (CASE == 13) *(volatile int *)((char *)out + 1) = 0;
        out[i] = given[i] * (CASE == 19 ? 3 : 2);
    }
"""
CUDA_LAUNCH = """
grid = [2]
block = ["512 if CASE == 15 else 128"]
dynamic_shared_bytes = "(CASE == 17) << 20"
"""


@needs_cuda
def test_each_failure_of_a_cuda_kernel_is_named_and_spoils_nothing(project):
    space = "space = { CASE = { min = 1, max = 20 } }"
    write_study(project, "cuda", CUDA_FAILURES, IN_PLACE_HARNESS % "", space, CUDA_LAUNCH, "timeout_s = 5")
    project.run()
    failures = [
        ("run_error", "illegal memory access"),
        ("run_error", "Wrote out of bounds, past the end of 'out'"),
        ("run_error", "Wrote out of bounds, before the start of 'out'"),
        ("timeout", "during the first call"),
        ("run_error", "a trap"),
        ("run_error", "assert"),
        ("run_error", "misaligned address"),
        ("run_error", "__launch_bounds__ allow 256"),
        ("compile_error", "Too much shared memory"),
        ("wrong", "256 of 256 values differ"),
    ]
    assert_each_fails_and_the_next_is_ok(project, failures)


@needs_triton
def test_each_failure_of_a_triton_kernel_is_named_and_spoils_nothing(project):
    kernel = """
        import triton
        import triton.language as tl

        @triton.jit(debug=True)
        def kernel(out, given, CASE: tl.constexpr):
            at = (tl.program_id(0) * 128 + tl.arange(0, 128)) ^ CASE
            if CASE == 1:
                tl.store(out + at + 256, 0.0)
            if CASE == 3:
                tl.device_assert(at != 5, "not the fifth")
            tl.store(out + at, tl.load(given + at) * 2)
    """
    write_study(project, "triton", kernel, IN_PLACE_HARNESS % "", "space = { CASE = { min = 1, max = 4 } }")
    project.run()
    assert_each_fails_and_the_next_is_ok(project, [("run_error", "past the end of 'out'"), ("run_error", "assert")])


@needs_cuda
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_compute_sanitizer_finds_the_line_through_repro(project):
    options = CUDA_LAUNCH + 'flags = ["-lineinfo"]'
    write_study(project, "cuda", CUDA_FAILURES, IN_PLACE_HARNESS % "", "space = { CASE = [1] }", options)
    project.run(status=1)
    command = ["compute-sanitizer", *TUITUNE, "repro", project.out, str(project.candidates()[0]["id"])]
    assert "kernel.cu:6" in subprocess.run(command, capture_output=True, text=True).stdout


@needs_cuda
def test_static_and_dynamic_shared_memory_may_pass_48_kb_together(project):
    kernel = """
        __global__ void kernel(float *out, const float *given) {
            __shared__ volatile float fixed[8192];
            extern __shared__ volatile float sized[];
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            fixed[8191 - i] = sized[KB * 256 - 1 - i] = given[i];
            out[i] = fixed[8191 - i] + sized[KB * 256 - 1 - i];
        }
    """
    options = 'grid = [2]\nblock = [128]\ndynamic_shared_bytes = "KB * 1024"'
    write_study(project, "cuda", kernel, IN_PLACE_HARNESS % "", "space = { KB = [8, 32] }", options)
    project.run()
    assert project.statuses() == {"ok": 2}


TYPED_HARNESS = """
    import ml_dtypes
    import numpy as np

    def arguments(workload, rng):
        given = rng.uniform(1, 2, 256).astype(["float16", "bfloat16", "float64"][workload["TYPE"]])
        scalars = {"scale": 1.5, "shift": np.int64(-2), "one": 1, "on": True}
        return {"out": np.zeros_like(given), "given": given, **scalars}

    def reference(arguments):
        return {"out": arguments["given"].astype(np.float64) * 1.5 + 2}
"""
TYPED_KERNELS = {
    "cuda": """
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        #include <type_traits>
        using Value = std::conditional_t<TYPE == 0, half, std::conditional_t<TYPE == 1, nv_bfloat16, double>>;
        __global__ void kernel(Value *out, const Value *given, float scale, long long shift, int one, bool on) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (on) out[i] = Value(double(given[i]) * scale - shift * one + OFF);
        }
    """,
    "triton": """
        import triton
        import triton.language as tl

        @triton.jit
        def kernel(out, given, scale, shift, one, on, OFF: tl.constexpr):
            at = tl.program_id(0) * 128 + tl.arange(0, 128)
            if on:
                tl.store(out + at, tl.load(given + at).to(tl.float64) * scale - shift * one + OFF)
    """,
}


@needs("cuda", "triton", "ml_dtypes", program="nvcc")
@pytest.mark.parametrize(("backend", "block"), [("cuda", "block = [128]"), ("triton", "")])
def test_narrow_floats_and_each_kind_of_scalar(project, backend, block):
    head = "workloads = [{ TYPE = 0 }, { TYPE = 1 }, { TYPE = 2 }]\nspace = { OFF = [0, 1] }"
    write_study(project, backend, TYPED_KERNELS[backend], TYPED_HARNESS, head, f"grid = [2]\n{block}")
    project.run()
    rows = project.candidates()
    assert sorted((row["params"]["OFF"], row["status"]) for row in rows) == [(0, "ok")] * 3 + [(1, "wrong")] * 3, rows


@needs_cuda
@pytest.mark.parametrize(("reset", "status"), [("true", "ok"), ("false", "run_error")])
def test_reset_restores_the_gpus_buffers_before_each_call(project, reset, status):
    kernel = """
        __global__ void kernel(float *out, const float *given) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (out[i] != 0) __trap();
            out[i] = 2 * given[i];
        }
    """
    options = "grid = [2]\nblock = [128]"
    write_study(project, "cuda", kernel, IN_PLACE_HARNESS % "", "space = { X = [1] }", options, f"reset = {reset}")
    project.run(status=int(status != "ok"))
    assert project.statuses() == {status: 1}


@needs_triton
def test_a_tensor_descriptor_made_in_the_kernel_gets_its_scratch_memory(project):
    kernel = """
        import triton
        import triton.language as tl

        @triton.jit
        def kernel(out, given, X: tl.constexpr):
            tiles = tl.make_tensor_descriptor(given, [16, 16], [16, 1], [8, 16])
            at = tl.program_id(0) * 128 + tl.arange(0, 128)
            tl.store(out + at, tl.reshape(tiles.load([tl.program_id(0) * 8, 0]), [128]) * 2)
    """
    write_study(project, "triton", kernel, IN_PLACE_HARNESS % "", "space = { X = [1] }")
    project.run()
    assert project.statuses() == {"ok": 1}


@needs_cuda
def test_a_gpu_that_is_absent_or_of_another_architecture_is_one_message(project):
    example(project, "cuda", {"THREADS": [16], "WORK": [1], "DEPTH": [16]})
    project.env["CUDA_VISIBLE_DEVICES"] = "63"
    assert "the NVIDIA GPU '63' cannot be used (CUDA_ERROR_NO_DEVICE" in project.run(status=1).stderr

    del project.env["CUDA_VISIBLE_DEVICES"]
    project.out = project.root / "built"
    project.run("--compile-only")
    other = "sm_90" if tuitune.open_run(project.out).environment["arch"].startswith("sm_8") else "sm_80"
    project.edit("study.toml", "[cuda]", f'[cuda]\narch = "{other}"')
    project.out = project.root / "other"
    assert f"built for {other}, which this GPU cannot run. Set 'cuda.arch' to" in project.run(status=1).stderr


@needs("torch")
def test_the_manuals_pytorch_study(project):
    page = (REPOSITORY / "docs/backends/pytorch.md").read_text()
    study, kernel, harness = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    write(project.folder, study_toml=study.replace("4096", "1024") + NO_FINALS, kernel_py=kernel, harness_py=harness)
    project.run()
    assert {(row["status"], row["checked"]) for row in project.candidates()} == {("ok", True)}
