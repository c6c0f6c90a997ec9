import subprocess
import sys

import pytest

from tests.backends.studies import RETURNING_HARNESS, example, needs, summaries, write
from tests.support import NO_FINALS, QUICK
from tuitune.testing import BackendContract, Case

ONE_TILE = {"TILE_M": [7], "TILE_N": [16], "TILE_K": [1]}


@needs("iree")
class TestContract(BackendContract):
    # A module has no way to crash or to hang that its compiler must keep.
    cases = frozenset(Case) - {Case.CRASHES, Case.HANGS, Case.AFTER}
    rejection = "custom op 'arith.nothing' is unknown"
    advice = "iree-base-runtime~=3.14.0"

    def write_study(self, folder):
        kernel = """
            ${"// skip: not for this shape" if CASE == 5 else ""}
            !t = tensor<64x64xf32>
            func.func @twice(%given: !t) -> !t {
              %factor = arith.constant dense<${3.0 if CASE == 3 else 2.0}> : !t
              %out = arith.${"nothing" if CASE == 4 else "addf" if CASE == 1 else "mulf"} %given,
                  ${"%given" if CASE == 1 else "%factor"} : !t
              return %out : !t
            }
        """
        write(folder, kernel_mlir=kernel, harness_py=RETURNING_HARNESS)
        return {"backend": "iree", "harness": "harness.py", "iree": {"source": "kernel.mlir"}}


@needs("iree")
def test_the_example_runs_unchanged_within_a_budget(project):
    example(project, "iree", finals=True)
    project.run("--budget", 8)
    rows = project.candidates()
    assert [(row["status"], row["checked"], row["duplicate_of"]) for row in rows] == [("ok", True, None)] * 8
    assert len({row["time_s"] for row in rows}) > 1
    assert project.verdict()["kind"] in ("winner", "tie", "baseline")


@needs("iree", "onnx")
def test_the_two_stages_end_in_the_winning_spec(project):
    example(project, "iree-onnx", {**ONE_TILE, "TILE_M": [4, 7]})
    project.run()
    # Without the baseline, a spec wins whatever the times are.
    project.edit("model.toml", "baseline =", "# baseline =")
    project.edit("model.toml", "[select]", "[select]\nfinalists = 0")
    second = project.root / "second"
    leaders = "--from", project.out, "--filter", "TILE_M>0", "--top", 2
    project.tuitune("run", project.folder / "model.toml", "--out", second, *leaders)
    exported = project.export(second)
    assert [(row["status"], row["checked"]) for row in exported["candidates"]] == [("ok", True)] * 2
    best = exported["candidates"][exported["verdicts"][0]["best"]]["params"]
    assert f"[{best['TILE_M']}, 16, 0]" in (project.folder / "best_spec.mlir").read_text()


@needs("iree")
def test_a_vector_too_large_is_named(project):
    example(project, "iree", {"TILE_M": [49], "TILE_N": [64], "TILE_K": [64]})
    project.run("--compile-only")
    (summary,) = summaries(project)
    assert "large vector sizes" in summary


@needs("iree")
def test_a_spec_that_matches_nothing_is_an_error(project):
    example(project, "iree", ONE_TILE)
    project.edit("spec.mlir", '"linalg.matmul"', '"linalg.conv_2d"')
    project.run("--compile-only")
    assert project.statuses() == {"compiled": 1, "compile_error": 1}
    assert "matched no operation" in summaries(project)[0]


@needs("iree")
def test_parameters_reach_the_flags_and_another_target_needs_no_device(project):
    example(project, "iree", ONE_TILE)
    flags = [
        "--iree-hal-target-device=hip --iree-rocm-target=gfx942",
        "--iree-llvmcpu-target-cpu=generic --iree-preprocessing-pass-pipeline=builtin.module(no-such-pass)",
        "--iree-no-such-flag --iree-opt-level=O1",
    ]
    study = f"""
        backend = "iree"
        workloads = [{{ M = 64, N = 64, K = 64 }}]
        space = {{ AT = [0, 1, 2] }}
        [iree]
        source = "matmul.mlir"
        flags = {[f"${{{[each.split()[word] for each in flags]}[AT]}}" for word in (0, 1)]}
    """
    project.write("study.toml", study)
    project.run("--compile-only")
    assert project.by("AT")[0]["status"] == "compiled"
    unknown_pass, unknown_flag = summaries(project)
    assert "no-such-pass" in unknown_pass
    assert "--iree-no-such-flag" in unknown_flag


@needs("iree")
@pytest.mark.parametrize("driver", ["local-sync", "local-task"])
def test_narrow_floats_scalars_and_several_results(project, driver):
    kernel = """
        !t = tensor<64x${TYPE}>
        func.func @negate(%given: !t, %count: i32) -> (!t, i32) {
          %wide = arith.extf %given : !t to tensor<64xf32>
          %negated = arith.negf %wide : tensor<64xf32>
          %out = arith.truncf %negated : tensor<64xf32> to !t
          return %out, %count : !t, i32
        }
    """
    harness = """
        import ml_dtypes, numpy as np
        TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f8E4M3FN": ml_dtypes.float8_e4m3fn}
        def arguments(workload, rng):
            return {"given": rng.standard_normal(64).astype(TYPES[workload["TYPE"]]), "count": 7}
        def reference(arguments):
            return {"return": (-arguments["given"].astype(np.float32), 7)}
    """
    study = f"""
        backend = "iree"
        harness = "harness.py"
        workloads = [{{ TYPE = "f16" }}, {{ TYPE = "bf16" }}, {{ TYPE = "f8E4M3FN" }}]
        space = {{ X = [1] }}
        iree = {{ source = "kernel.mlir", driver = "{driver}" }}
    """
    write(project.folder, kernel_mlir=kernel, harness_py=harness, study_toml=study + QUICK + NO_FINALS)
    project.run()
    assert project.statuses() == {"ok": 3}, summaries(project)


@needs("iree")
def test_arguments_of_the_wrong_shape_are_named(project):
    example(project, "iree", ONE_TILE)
    project.edit("harness.py", 'workload["M"]', "50")
    project.run(status=1)
    assert "do not fit the function: input0 shape dimension 0 mismatch" in summaries(project)[0]


@needs("iree")
def test_a_layout_that_iree_cannot_carry_is_refused_by_name(project):
    example(project, "iree", ONE_TILE)
    project.edit("harness.py", "(k, n), np.float32)", "(n, k), np.float32).T")
    assert "the argument 'right' has the strides" in project.run(status=1).stderr


@needs("iree")
def test_a_driver_without_its_device_is_one_message(project):
    example(project, "iree", ONE_TILE)
    project.edit("study.toml", "[iree]", '[iree]\ndriver = "no-such"')
    assert project.run(status=1).stderr.count("cannot open the device 'no-such'") == 1
    assert set(project.statuses()) <= {"queued"}


@needs("iree", "onnx")
def test_the_model_is_what_its_script_makes(project):
    import onnx

    example(project, "iree-onnx")
    shipped = onnx.load(project.folder / "model.onnx").graph
    subprocess.run([sys.executable, project.folder / "make_model.py"], check=True)
    assert onnx.load(project.folder / "model.onnx").graph == shipped
