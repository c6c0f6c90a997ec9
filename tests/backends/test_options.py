"""What is checked without any toolchain."""

import subprocess
import sys
import tomllib

import pytest

from tests.backends.studies import example
from tests.support import REPOSITORY
from tuitune.backends.flags import fill_flags
from tuitune.backends.sdk import PACKAGES
from tuitune.backends.template import Template
from tuitune.model.errors import StudyError
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.child.backend import CandidateError

EXAMPLES = ["iree", "iree-onnx", "tvm", "tvm-add", "cuda", "triton", "nki", "board"]
SDKS = {"iree", "onnx", "tvm", "triton", "cuda", "nki", "ml_dtypes"}


def test_the_advice_installs_the_extras_and_the_plain_install_has_none_of_them():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for extra, packages in PACKAGES.items():
        assert project["optional-dependencies"][extra] == list(packages)
    assert not [each for each in project["dependencies"] if any(name in each for name in SDKS)]


def test_the_runner_checks_every_example_without_importing_an_sdk():
    script = f"""
import sys
from tuitune.examples import example_folder
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
for name in {EXAMPLES}:
    for study in example_folder(name).glob("*.toml"):
        Plan(load_study(study))
assert not {SDKS} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("name", "variable"), [("triton", "CUDA_VISIBLE_DEVICES"), ("nki", "NEURON_RT_VISIBLE_CORES")])
def test_the_default_device_is_one_that_the_environment_allows(project, monkeypatch, name, variable):
    example(project, name)
    monkeypatch.delenv(variable, raising=False)
    assert Plan(load_study(project.study)).backend.default_devices == ("0",)
    for listed, chosen in (("5,2", "5"), ("GPU-8f6e", "GPU-8f6e"), ("", "none")):
        monkeypatch.setenv(variable, listed)
        assert Plan(load_study(project.study)).backend.default_devices == (chosen,)


def test_a_template_fills_only_its_own_braces():
    template = Template("""{a = [${TILES}], b = ${N * 2}, c = ${ON}${", {peel}" if ON else ''}} $x""", "t")
    assert template.fill({"TILES": [4, 8], "N": 3, "ON": True}) == "{a = [4, 8], b = 6, c = true, {peel}} $x"


def test_an_empty_flag_is_left_out_and_a_failed_expression_is_one_candidates_error():
    assert fill_flags(["${'--fast' if X else ''}", "-O${X}"], {"X": 0}) == ["-O0"]
    with pytest.raises(CandidateError, match="with X=0"):
        fill_flags(["${8 // X}"], {"X": 0})


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "said"),
    [
        ("iree", "spec.mlir", "${TILE_K}", "${TILE_KK}", "spec.mlir.*Did you mean 'TILE_K'"),
        ("iree", "matmul.mlir", "${N}xf32>\n\n", "${N\n", "matmul.mlir.*not closed"),
        ("iree", "study.toml", "TILE_M > 0", "TILES > 0", "iree.spec_if.*unknown name 'TILES'"),
        ("iree", "study.toml", 'spec = "spec.mlir"', "", "needs an 'iree.spec'"),
        ("cuda", "study.toml", '["THREADS", "THREADS"]', "[]", "cuda.block' needs from one to three"),
        ("cuda", "study.toml", "flush_l2 = true", 'arch = "hopper"', "Write it as sm_90"),
        ("triton", "study.toml", "M // BLOCK_M", "M // BLOCKM", "triton.grid.*Did you mean 'BLOCK_M'"),
        ("triton", "study.toml", "flush_l2 = true", 'captured = "calls"', "already says what 'triton.source' would"),
        ("triton", "study.toml", 'function = "matmul"', "", "'triton.function' is missing"),
        ("nki", "study.toml", '"trn2"', '"trn9"', "nki.target' cannot be 'trn9'"),
    ],
)
def test_a_mistake_in_the_options_is_named(project, name, file, old, new, said):
    example(project, name)
    project.edit(file, old, new)
    with pytest.raises(StudyError, match=said):
        Plan(load_study(project.study))
