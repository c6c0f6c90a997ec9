"""`capture`, with the real Triton and PyTorch. Binaries and launches are held against Triton's own."""

import hashlib
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.backends.studies import HAS_GPU, STANDINS, needs, summaries
from tests.backends.test_cuda import FIGURES, standin_driver
from tests.support import NO_FINALS, wait_until
from tuitune.backends.triton.recorded import recorded_arguments

HERE = Path(__file__).parent
needs_torch = needs("triton", "torch", "cuda")


@pytest.fixture
def programs(project):
    shutil.copytree(HERE / "triton_programs", project.root, dirs_exist_ok=True)
    # As on a machine with no GPU.
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    return project


def capture(project, *words, status=0):
    return project.tuitune("capture", "--out", "studies", "--arch", "sm_90", *words, status=status)


def use(project, kernel):
    project.folder = project.root / "studies" / kernel
    project.study, project.out = project.folder / "study.toml", project.root / f"run of {kernel}"
    return tomllib.loads(project.study.read_text())


def arguments_of(project, kernel, place=0):
    workloads = use(project, kernel).get("workloads", [{}])
    return recorded_arguments(project.folder / "calls", workloads[place])


def built(project, kernel):
    """Each binary with its grid."""
    launches = {path.parent: json.loads(path.read_text()) for path in project.out.rglob("launch.json")}
    digests = {folder: hashlib.sha256((folder / "kernel.cubin").read_bytes()).hexdigest() for folder in launches}
    return {(kernel, digests[folder], tuple(launch["grid"])) for folder, launch in launches.items()}


def built_by_triton(project, program):
    env = os.environ | {"TRITON_CACHE_DIR": str(project.root / "triton's cache")}
    subprocess.run([sys.executable, HERE / "triton_jit.py", "trials", program], cwd=project.root, env=env, check=True)
    return {(name, digest, tuple(grid)) for name, digest, grid in json.loads((project.root / "trials").read_text())}


@needs_torch
@pytest.mark.parametrize(
    ("program", "statuses", "too_large"),
    [
        ("matmul.py", {"matmul_kernel": {"compiled": 4, "compile_error": 4}}, 2),
        ("layer_norm.py", {"forward": {"compiled": 2}, "weight_gradient": {"compiled": 2}}, 0),
        ("attention.py", {"attention_kernel": {"compiled": 2, "skipped": 1}}, 0),
        ("zoo.main", {"gated_update": {"compiled": 4}, "row_sums": {"compiled": 2, "skipped": 1}}, 0),
    ],
)
@pytest.mark.timeout(900)
def test_a_programs_binaries_and_grids_are_those_of_tritons_own_jit(programs, program, statuses, too_large):
    said = capture(programs, *["-m"] * (program == "zoo.main"), program)
    # The program checks its own results, which come from the interpreter.
    assert "right" in said.stdout and "wrong" not in said.stdout and not said.stderr
    assert {path.name for path in (programs.root / "studies").iterdir()} == statuses.keys()
    ours = set()
    for kernel, expected in statuses.items():
        use(programs, kernel)
        programs.run("--compile-only")
        assert programs.statuses() == expected, summaries(programs)
        for row in programs.candidates():
            assert row["status"] != "compiled" or (
                set(FIGURES) <= row["metrics"].keys() and row["metrics"]["registers"]
            )
        ours |= built(programs, kernel)
    theirs = built_by_triton(programs, program)
    # Triton finds out only at the launch that a kernel has too much shared memory.
    assert (ours - theirs, len(theirs - ours)) == (set(), too_large)
    if program == "matmul.py":
        causes = {summary.partition(":")[0] for summary in summaries(programs)}
        assert causes == {"Too much shared memory", "arange's range must be a power of 2"}
        assert programs.by("maxnreg")[64]["metrics"]["spill_store_bytes"] > 0


@needs_torch
def test_the_arguments_are_the_programs_own_and_private(programs):
    capture(programs, "layer_norm.py")
    forward, backward = arguments_of(programs, "forward"), arguments_of(programs, "weight_gradient")
    x = forward["X"]
    assert (x.shape, x.strides, x.ctypes.data % 16) == ((24, 100), (416, 4), 4)
    assert [forward[name] for name in ("B", "stride", "N", "eps")] == [None, 104, 100, 1e-5]
    assert np.isnan(forward["Y"]).all(), "an output holds nothing that could pass for the answer"
    np.testing.assert_allclose(backward["Mean"], x.mean(1), atol=1e-6)
    assert not backward["DW"].any() and use(programs, "weight_gradient")["benchmark"]["reset"]
    for path in (programs.folder, *programs.folder.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path

    programs.write("harness.py", "# Mine.")
    assert "weight_gradient already has the folder" in capture(programs, "layer_norm.py", status=1).stderr
    assert (programs.folder / "harness.py").read_text() == "# Mine."


HEADING = """
import sys, torch, triton, triton.language as tl
from triton import Config

def tuned(jit, configs=None, **keywords):
    kernel = triton.autotune(configs or [Config({"BLOCK": 128}), Config({"BLOCK": 256})], ["count"], **keywords)(jit)
    return lambda out, given: kernel[lambda meta: (triton.cdiv(len(out), meta["BLOCK"]),)](out, given, len(out))

def hooked(hook):
    return [Config({"BLOCK": 128}), Config({"BLOCK": 256}, pre_hook=hook)]

out, given = torch.empty(256), torch.randn(256)
"""
KERNEL = """
@triton.jit
def %s(out, given, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(given + at, at < count) * 2, at < count)
"""


def write_program(project, text):
    """Each kernel that it tunes doubles an array."""
    kernels = [KERNEL % name for name in re.findall(r"tuned\((\w+)", text)]
    (project.root / "program.py").write_text("".join([HEADING, *kernels, textwrap.dedent(text)]))


@needs_torch
def test_what_cannot_be_carried_over_is_refused_by_name_and_the_rest_is_written(programs):
    text = """
        tuned(scaling, hooked(lambda given: given["given"].mul_(2)))(out, given)
        tuned(striding, hooked(lambda given: given["out"][::2].zero_()))(out, given)
        tuned(launching, hooked(lambda _: seeded[(1,)](out, given, 8, 8)))(out, given)
        tuned(grouped)(out, torch.tensor([given.data_ptr()] * 256))
        tuned(overridden, [Config({"BLOCK": 128}), Config({"BLOCK": 256}, ir_override="a.ptx")])(out, given)
        tuned(drifting, pre_hook=lambda given, reset_only=False: given["given"].add_(1))(out, given)
        tuned(prepared, pre_hook=lambda given, reset_only=False: given["out"].fill_(7))(out, given)
        tuned(seeded)(out, torch.randint(2**62, [256]))
        tuned(idle)(out[:0], given[:0])
        sys.exit(int(sys.argv[2]))
    """
    write_program(programs, text)
    said = capture(programs, "program.py", "--out", 5, status=1).stderr
    assert "scaling has a hook that changes 'given' before each launch, with mul_()" in said
    assert "striding has a hook that changes 'out' before each launch, in a part that has gaps" in said
    assert "launching has a hook that launches the kernel seeded" in said
    assert "grouped gets other tensors' addresses in 'given'" in said
    assert "overridden has a configuration with ir_override" in said
    assert "drifting has a pre_hook in its autotuner that gives each configuration other arguments" in said
    assert "the program ended with status 5" in said
    assert {path.name for path in (programs.root / "studies").iterdir()} == {"prepared", "seeded"}
    assert (arguments_of(programs, "prepared")["out"] == 7).all()


@needs_torch
def test_a_kernel_that_cannot_run_here_leaves_made_up_floats_and_no_made_up_indices(programs):
    text = """
        @triton.jit
        def native(out):
            tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, True, 1))

        native[(1,)](out)
        sys.modules["tuitune.backends.triton.capture.running"].INTERPRETER_LIMIT_S = -1
        tuned(after_floats)(given, out)
        native[(1,)](torch.empty(1, dtype=torch.int32))
        tuned(after_indices)(given, out)
    """
    write_program(programs, text)
    said = capture(programs, "program.py", status=1).stderr
    assert "went on without the results of native, since Triton's interpreter fails on it" in said
    assert "went on without the results of after_floats, since it takes too long" in said
    assert "after_indices may depend on indices from native" in said
    assert len(np.unique(values := arguments_of(programs, "after_floats")["given"])) > 200 and np.isfinite(values).all()


@needs_torch
def test_types_tell_workloads_apart_and_an_interrupted_program_keeps_its_studies(programs):
    text = """
        import os, pathlib, time
        os.environ["DISABLE_PTXAS_OPT"] = "1"
        call = tuned(twice)
        for dtype in (torch.float32, torch.bfloat16, torch.float32):
            call(out.to(dtype), given.to(dtype))
        pathlib.Path("waiting").touch()
        time.sleep(600)
    """
    write_program(programs, text)
    process = programs.start("capture", "--out", "studies", "program.py", start_new_session=True)
    wait_until((programs.root / "waiting").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert "--set triton.arch=sm_90" in process.communicate()[0] and process.returncode == 130
    study = use(programs, "twice")
    assert study["workloads"] == [{"count": 256, "dtype": "float32"}, {"count": 256, "dtype": "bfloat16"}]
    assert study["compile"]["env"] == {"DISABLE_PTXAS_OPT": "1"} and "arch" not in study["triton"]


@needs_torch
def test_an_added_configuration_gets_the_programs_grid_hook_and_pruning(programs):
    capture(programs, "attention.py")
    use(programs, "attention_kernel")
    text = programs.study.read_text()
    added = [f'{{ BLOCK_M = {m}, BLOCK_N = 16, pre_hook = "<set_blocks>" }}' for m in (32, 512)]
    own = text[text.index("configs = [") : text.index("[triton]")]
    programs.edit("study.toml", own, f"configs = [{', '.join(added)}]\n")
    programs.run("--compile-only")
    assert programs.statuses() == {"compiled": 1, "skipped": 1}, summaries(programs)
    (launch,) = (json.loads(path.read_text()) for path in programs.out.rglob("launch.json"))
    blocks = [each["tensor_map"]["block_shape"] for each in launch["arguments"] if "tensor_map" in each]
    assert (launch["grid"], blocks) == ([4, 2, 1], [[32, 32], [16, 32], [16, 32], [32, 32]])


@needs_torch
def test_a_grid_that_cannot_leave_the_program_fails_only_added_configurations(programs):
    text = """
        import threading
        kernel, lock = triton.autotune([Config({"BLOCK": 128})], [])(twice), threading.Lock()
        kernel[lambda meta: (256 // meta["BLOCK"], 1 + lock.locked())](out, given, 256)
    """
    write_program(programs, KERNEL % "twice" + textwrap.dedent(text))
    capture(programs, "program.py")
    use(programs, "twice")
    programs.edit("study.toml", "configs = [", "configs = [{ BLOCK = 64, num_warps = 4, num_stages = 3 },")
    programs.run("--compile-only")
    assert programs.statuses() == {"compiled": 1, "compile_error": 1}
    assert "grid or hooks cannot be stored (TypeError: cannot pickle" in summaries(programs)[0]


@needs_torch
def test_an_edit_to_a_helper_is_followed_and_one_to_a_constant_asks_for_a_new_capture(programs):
    def build_after(old, new, status=0):
        programs.edit("../../zoo/maths.py", old, new)
        shutil.rmtree(programs.out, ignore_errors=True)
        said = programs.run("--compile-only", "--budget", 1, status=status).stderr
        return said if status else [path.read_text() for path in programs.out.rglob("kernel.ptx")]

    capture(programs, "-m", "zoo.main")
    use(programs, "gated_update")
    # The bits of 3.0.
    assert not any("0f40400000" in ptx for ptx in build_after("import os\n", "import os, sys\n"))
    assert ["0f40400000" in ptx for ptx in build_after("(1 + exp", "(3 + exp")] == [True, True]
    assert "maths.py has changed outside the body of" in build_after("-20.0", "-30.0", status=1)


@needs_torch
@pytest.mark.skipif(HAS_GPU, reason="uses the stand-in driver")
def test_on_a_stand_in_driver_outputs_are_checked_and_a_hooks_fill_comes_with_each_launch(programs):
    text = """
        @triton.autotune(
            [Config({"BLOCK": 128, "HEIGHT": 1}), Config({"BLOCK": 128, "HEIGHT": 4}),
             Config({"BLOCK": 64, "HEIGHT": 1}, pre_hook=lambda given: given["out"][:200].zero_())],
            ["count"],
        )
        @triton.jit
        def twice(out, given, count, BLOCK: tl.constexpr, HEIGHT: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + at, tl.load(given + at, at < count) * 2, at < count)

        twice[lambda meta: (256 // meta["BLOCK"], meta["HEIGHT"])](out, given, 256)
    """
    write_program(programs, text)
    capture(programs, "program.py")
    use(programs, "twice")
    programs.edit("study.toml", "flush_l2 = true", "")
    programs.write("study.toml", programs.study.read_text() + NO_FINALS + "[benchmark]\nwarmup = 0\niterations = 3\n")
    programs.env |= standin_driver(programs.root) | {"CUDA_VISIBLE_DEVICES": "0"}
    programs.run()
    # To the stand-in, a grid of height 4 means a wrong answer.
    assert [row["status"] for row in programs.candidates()] == ["ok", "wrong", "ok"]
    fills = [path.read_text().count("set 800 bytes") for path in programs.out.rglob("benchmark.log")]
    assert max(fills) == sum(fills) > 3

    reference = "def reference(arguments):\n    return {'out': arguments['given'] * 3}\n"
    programs.write("harness.py", (programs.folder / "harness.py").read_text() + reference)
    programs.tuitune("resume", programs.out)
    assert [row["status"] for row in programs.candidates()] == ["wrong", "ok", "wrong"]
    programs.edit("harness.py", "workload)\n", 'workload) | {"count": 100}\n')
    assert "'count' is not what the program passed" in programs.tuitune("resume", programs.out, status=1).stderr


@needs_torch
@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
@pytest.mark.parametrize(("module", "kernel"), [("matmul", "matmul_kernel"), ("layer_norm", "weight_gradient")])
def test_on_a_gpu_a_captured_study_names_a_config(programs, module, kernel):
    del programs.env["CUDA_VISIBLE_DEVICES"]
    text = f"import runpy, torch\ntorch.set_default_device(0)\nrunpy.run_module('{module}', run_name='__main__')"
    (programs.root / "program.py").write_text(text)
    assert "wrong" not in programs.tuitune("capture", "--out", "studies", "program.py").stdout
    use(programs, kernel)
    programs.run()
    assert programs.statuses().keys() <= {"ok", "compile_error"}
    assert "triton.Config(" in programs.tuitune("best", programs.out).stdout


@needs("triton", "cuda")
def test_on_a_stand_in_driver_a_launch_is_byte_for_byte_that_of_tritons_own_launcher(tmp_path):
    env = os.environ | standin_driver(tmp_path, STANDINS / "libcuda_recording.c")
    env |= {"TRITON_LIBCUDA_PATH": str(tmp_path), "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, HERE / "triton_launcher.py"], env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    launches = [line for line in done.stderr.splitlines() if line.startswith("launch")]
    assert launches[0::2] == launches[1::2] and len(set(launches)) == 3
    assert launches[0].startswith("launch 6x128 2x1 1x1")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["absent.py"], 2, "absent.py: no such file"),
        (["--arch", "hopper", "matmul.py"], 2, "Write it as sm_90"),
        (["--python", "no-such-python", "matmul.py"], 2, "no such program"),
        (["--python", "./bare", "matmul.py"], 1, "lacks triton and torch"),
    ],
)
def test_a_capture_that_cannot_start_says_why(programs, words, status, said):
    programs.write("../bare", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n').chmod(0o755)
    assert said in programs.tuitune("capture", *words, status=status).stderr
    assert not (programs.root / "tuitune-studies").exists()
