"""NKI, against the stand-in in standins/neuron. Nothing here has met the real SDK or a Neuron core."""

import os
import pickle

import pytest

from tests.backends.studies import RETURNING_HARNESS, STANDINS, example, needs, summaries, write
from tuitune.testing import BackendContract

SDK = STANDINS / "neuron"
STAND_IN = {"PYTHONPATH": str(SDK), "PATH": f"{SDK / 'bin'}:{os.environ['PATH']}"}
SMALL = "{ M = 256, N = 1024, K = 256 }"


class TestContractOnAStandIn(BackendContract):
    rejection = "Out of memory in sbuf"
    advice = "Neuron SDK 2.29"
    hang_timeout_s = 2

    def write_study(self, folder):
        kernel = """
            import nki, nki.isa as nisa, nki.language as nl

            @nki.jit
            def twice(given, CASE):
                assert CASE != 5, "skip: not for this shape"
                tile = nl.ndarray(given.shape, given.dtype, buffer=nl.sbuf)
                out = nl.ndarray(given.shape, given.dtype, buffer=nl.shared_hbm)
                if CASE == 4:
                    nl.ndarray((128, 1 << 20), given.dtype, buffer=nl.sbuf)
                if CASE in (1, 6, 7, 8):
                    nisa.memset(tile, 111 * CASE)
                nisa.dma_copy(dst=tile, src=given)
                nisa.tensor_scalar(dst=tile, data=tile, op0=nl.multiply, operand0=3 if CASE == 3 else 2)
                nisa.dma_copy(dst=out, src=tile)
                return out
        """
        write(folder, kernel_py=kernel, harness_py=RETURNING_HARNESS)
        lanes = {"compile": {"env": STAND_IN}, "benchmark": {"env": STAND_IN}}
        options = {"source": "kernel.py", "function": "twice"}
        return {"backend": "nki", "harness": "harness.py", "nki": options, **lanes}


@pytest.fixture
def matmul(project):
    """The example on a small workload, in float16, which needs no ml_dtypes."""
    example(project, "nki", {"TILES_M": [1, 2], "TILE_N": [256, 512]})
    project.edit("study.toml", "{ M = 1024, N = 2048, K = 1024 }", SMALL)
    project.edit("harness.py", "from ml_dtypes import bfloat16", "bfloat16 = np.float16")
    project.env |= STAND_IN
    return project


@pytest.mark.parametrize(("release", "target", "peak"), [("0.3.0", "trn1", 91.75e12), ("0.6.0", "trn2", 78.64e12)])
def test_on_a_stand_in_one_runtime_times_and_profiles_every_candidate(matmul, release, target, peak):
    starts = matmul.root / "starts"
    matmul.env |= {"STANDIN_NKI_RELEASE": release, "STANDIN_NKI_STARTS": str(starts)}
    matmul.env["NEURON_RT_VISIBLE_CORES"] = "0-7"
    matmul.edit("study.toml", '"trn2"', f'"{target}"')
    if release != "0.3.0":
        matmul.edit("study.toml", "flops =", "# flops =")
    matmul.run()
    rows = matmul.candidates()
    assert [(row["status"], row["checked"], row["time_s"]) for row in rows] == [("ok", True, 0.25e-3)] * 4
    for row in rows:
        assert row["metrics"]["dma_active_time"] == 4e-4
        assert row["metrics"]["mfu_percent"] == pytest.approx(100 * 2 * 256 * 1024 * 256 / 1e-3 / peak, 1e-3)
    assert len(list(matmul.out.rglob("profile.ntff"))) == 4
    assert starts.read_text() == "0\n"


def test_on_a_stand_in_outputs_of_a_void_type_are_read_as_declared(matmul):
    matmul.edit("study.toml", "[nki]", "[nki]\nprofile = false")
    matmul.run("--budget", 1)
    assert [(row["status"], row["checked"]) for row in matmul.candidates()] == [("ok", True)]


def test_on_a_stand_in_the_supported_profiler_gives_shares_as_percentages(matmul):
    matmul.run("--budget", 1)
    (row,) = matmul.candidates()
    assert row["metrics"]["mfu_estimated_percent"] == 25
    assert "mbu_estimated_percent" not in row["metrics"]


def how_it_was_built(project):
    project.out = project.root / f"run {len(list(project.root.iterdir()))}"
    project.run("--compile-only", "--budget", 1)
    (neff,) = project.out.rglob("kernel.neff")
    return pickle.loads(neff.read_bytes())["built"]


@pytest.mark.parametrize("release", ["0.3.0", "0.6.0"])
def test_on_a_stand_in_the_binary_is_the_one_that_a_call_builds(matmul, release):
    matmul.env["STANDIN_NKI_RELEASE"] = release
    changed = "\nmatmul = matmul.disable_address_rotation().enable_core_barrier_checker()"
    matmul.edit("kernel.py", "    return product\n", f"    return product\n{changed}")
    matmul.edit("study.toml", 'target = "trn2"', 'target = "trn3"\nlnc = 2\nflags = ["-O1"]')
    assert how_it_was_built(matmul) == {
        "target": "trn3",
        "lnc": 2,
        "pipeline": "production",
        "address_rotation": False,
        "enable_barrier_checker": True,
        "frontend": "ParserFrontend",
        "flags": ["-O1"],
    }


@pytest.mark.parametrize(
    ("release", "tracer"),
    [("0.3.0", {"NKI_EXPERIMENTAL_TRACER_FE": "1"}), ("0.6.0", {"NKI_COMPILER_FRONTEND": "tracer"})],
)
def test_on_a_stand_in_the_sdks_variables_reach_the_binary_past_the_cache(matmul, release, tracer):
    matmul.env["STANDIN_NKI_RELEASE"] = release
    assert how_it_was_built(matmul)["flags"] == []
    matmul.env["NEURON_CC_FLAGS"] = "-O1"
    assert how_it_was_built(matmul)["flags"] == ["-O1"]
    matmul.env |= tracer
    assert how_it_was_built(matmul)["frontend"] == "TracerFrontend"


def test_on_a_stand_in_a_kernel_with_another_lnc_than_the_studys_is_refused(matmul):
    matmul.edit("kernel.py", "    return product\n", "    return product\n\nmatmul = matmul[2]")
    assert "Set 'nki.lnc' to 2" in matmul.run(status=1).stderr


def test_on_a_stand_in_an_overflow_is_named_from_the_native_stderr(matmul):
    matmul.env["STANDIN_NKI_RELEASE"] = "0.6.0"
    matmul.edit("kernel.py", "ndarray((TILE, TILE_N), dtype=nl.float32", "ndarray((TILE, 4096), dtype=nl.float32")
    matmul.edit("kernel.py", "buffer=nl.psum)", "buffer=nl.psum)[:, :TILE_N]")
    matmul.edit("study.toml", "[256, 512]", "[512]")
    matmul.start("run", matmul.study, "--out", matmul.out, "--compile-only").communicate()
    assert summaries(matmul) == ["Out of memory in psum"] * 2
    assert "INFO: 0 errors so far" in matmul.candidates()[0]["error"]["trace"]


def test_on_a_stand_in_what_an_sdk_lacks_is_named(matmul):
    matmul.env["STANDIN_NKI_RELEASE"] = "0.2.0"
    said = matmul.run(status=1).stderr
    assert "NKI 0.2.0 cannot be driven: it lacks nki.compiler.driver.compile_to_bir." in said


def test_on_a_stand_in_arguments_that_overlap_are_refused_by_name(matmul):
    matmul.edit("harness.py", "rng.standard_normal((k, m), np.float32).astype(bfloat16)", "flat[: k * m].reshape(k, m)")
    matmul.edit("harness.py", "rng.standard_normal((k, n), np.float32).astype(bfloat16)", "flat[: k * n].reshape(k, n)")
    matmul.edit("harness.py", "    return {\n", "    flat = np.ones(k * (m + n), bfloat16)\n    return {\n")
    assert "'left_t' and 'right' overlap in memory" in matmul.run(status=1).stderr


def test_on_a_stand_in_a_missing_core_is_one_message(matmul):
    matmul.edit("study.toml", "devices = [0]", "devices = [0, 9]")
    assert matmul.run(status=1).stderr.count("the Neuron core '9' cannot be used") == 1
    assert not list(matmul.out.rglob("compile.log"))


@needs("ml_dtypes")
def test_on_a_stand_in_the_example_runs_unchanged(project):
    assert "never run on hardware" in project.tuitune("init", "nki", project.folder).stdout
    project.env |= STAND_IN
    project.run("--budget", 2)
    assert [(row["status"], row["checked"]) for row in project.candidates()] == [("ok", True)] * 2
