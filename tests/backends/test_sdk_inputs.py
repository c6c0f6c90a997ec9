"""What the vendors' compilers read and heed."""

import shutil

import pytest

from tests.backends.builds import assert_noticed, build
from tests.backends.studies import IN_PLACE_HARNESS, example, needs
from tests.backends.test_nki import SMALL, STAND_IN
from tests.backends.test_overrides import cuda_kernel


def first_candidate(project):
    """Of a new run."""
    shutil.rmtree(project.out, ignore_errors=True)
    project.run("--compile-only", "--budget", 1)
    return project.candidates()[0]


@needs(program="nvcc")
def test_cuda_has_its_headers_its_host_compiler_and_its_variables(project, monkeypatch):
    project.write("vendor/value.h", "#define VALUE 1\n")
    cuda_kernel(project, "#include <value.h>\n", ["-isystem", "first", "-isystem", "vendor"])
    before, _ = assert_noticed(project, lambda: project.write("first/value.h", "\n"))
    assert {"ptxas", "cicc", "cc1plus"} <= {name.rpartition("/")[2] for name in before.read}
    monkeypatch.setenv("FAVOURITE_COLOUR", "teal")
    assert build(project).cached
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-lineinfo")
    assert not build(project).cached


@needs("triton")
def test_triton_has_helpers_in_a_parent_package_and_its_variables(project, monkeypatch):
    helper = "import triton\n\n@triton.jit\ndef scaled(x):\n    return x * 2\n"
    kernel = """
        import pathlib, sys
        sys.path.insert(0, str(pathlib.Path(__file__).parents[2]))
        import triton, triton.language as tl
        from package.helpers import scaled

        @triton.jit
        def twice(out, given, CASE: tl.constexpr):
            at = tl.arange(0, 256)
            tl.store(out + at, scaled(tl.load(given + at)))
    """
    project.write("package/helpers.py", helper)
    project.write("package/kernels/twice.py", kernel)
    project.write("harness.py", IN_PLACE_HARNESS % "")
    options = 'source = "package/kernels/twice.py"\nfunction = "twice"\ngrid = [1]\narch = "sm_80"'
    project.write("study.toml", f'backend = "triton"\nharness = "harness.py"\n[space]\nCASE = [0]\n[triton]\n{options}')
    before, after = assert_noticed(project, lambda: project.edit("package/helpers.py", "2", "3"))
    assert before.bundle != after.bundle
    assert {"ptxas", "libtriton.so"} <= {name.rpartition("/")[2] for name in before.read}
    monkeypatch.setenv("PTXAS_OPTIONS", "-O0")
    assert build(project).bundle != after.bundle


@needs("tvm")
def test_tvm_has_the_compiler_that_links_for_it(project, monkeypatch):
    kernel = """
        from tvm import te

        def make(params, workload):
            given = te.placeholder((4,), "float32")
            return [given, te.compute((4,), lambda i: given[i] * 2)]
    """
    project.write("kernel.py", kernel)
    project.write("study.toml", 'backend = "tvm"\n[space]\nCASE = [0]\n[tvm]\nsource = "kernel.py"\nfunction = "make"')
    project.write("bin/linker", f'#!/bin/sh\nexec {shutil.which("c++")} "$@"\n').chmod(0o755)
    monkeypatch.setenv("CXX", str(project.folder / "bin/linker"))
    assert_noticed(project, lambda: project.edit("bin/linker", "exec", "# upgraded\nexec"))


@needs("iree")
def test_iree_has_the_files_that_its_flags_lead_to(project):
    project.write("kernel.mlir", "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }")
    project.write("flags", "--iree-opt-level=O1\n")
    project.write(
        "study.toml", 'backend = "iree"\n[space]\nCASE = [0]\n[iree]\nsource = "kernel.mlir"\nflags = ["@flags"]'
    )
    assert_noticed(project, lambda: project.edit("flags", "O1", "O2"))


@pytest.mark.parametrize(("variable", "is_cached"), [("NEURON_CC_FLAGS", False), ("SSH_TTY", True)])
def test_nki_on_a_stand_in_heeds_any_variable_but_a_sessions(project, variable, is_cached):
    example(project, "nki", {"TILES_M": [1], "TILE_N": [256]})
    project.edit("study.toml", "{ M = 1024, N = 2048, K = 1024 }", SMALL)
    project.edit("harness.py", "from ml_dtypes import bfloat16", "bfloat16 = np.float16")
    project.env |= STAND_IN
    first_candidate(project)
    project.env[variable] = "-O1"
    assert first_candidate(project)["cached"] == is_cached
