"""The product as it is installed: from a wheel and from a git URL, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.kernels import DOUBLING_HARNESS, c_study
from tests.support import REPOSITORY
from tests.ui.driving import Terminal

UV = shutil.which("uv") or shutil.which(REPOSITORY / ".tools/bin/uv")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not UV, reason="needs uv")]
# The user's own, since a test's empty cache would download everything again.
UV_ENV = dict(os.environ)
SHORT_RUN = ("--headless", "--budget", "3", "--strategy", "grid", "--out", "run")


def uv(*arguments, cwd):
    subprocess.run([UV, *map(str, arguments)], cwd=cwd, env=UV_ENV, check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        uv("build", "--out-dir", "dist", REPOSITORY, cwd=folder)
        (package,) = folder.glob("dist/*.whl")
    elif (REPOSITORY / ".git").exists():
        package = f"git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    uv("venv", "--python", sys.executable, "env", cwd=folder)
    pinned = ["-c", REPOSITORY / "constraints.txt"]
    uv("pip", "install", "--compile-bytecode", "--python", "env", *pinned, package, cwd=folder)
    return folder / "env"


@pytest.fixture
def installed(environment, tmp_path):
    def run(program, *arguments):
        ended = subprocess.run(
            [environment / "bin" / program, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    return run


def test_the_demo_runs(installed):
    assert "3 ok" in installed("tuitune", "demo", *SHORT_RUN)


@pytest.mark.parametrize("backend", ["c", "command", "python"])
def test_init_check_and_run(installed, tmp_path, backend):
    installed("tuitune", "init", backend, "study")
    assert ", checked" in installed("tuitune", "check", "study")
    with (tmp_path / "study/study.toml").open("a") as study:
        study.write("\n[select]\nrounds = 5\n")
    installed("tuitune", "run", "study", *SHORT_RUN)
    rows = json.loads(installed("tuitune", "export", "run"))["candidates"]
    assert [(row["status"], row["checked"]) for row in rows] == [("ok", True)] * 3


def test_it_brings_its_themes_and_no_toolchain(installed, environment):
    script = "from tuitune.ui.config.themes import BUNDLED_FOLDER as folder; print(*folder.iterdir())"
    assert "site-packages/tuitune/themes/light.toml" in installed("python", "-c", script)
    names = [path.name.lower() for path in environment.glob("lib/*/site-packages/*.dist-info")]
    assert any(name.startswith("tuitune") for name in names)
    assert not [name for name in names if name.startswith(("iree", "apache", "triton", "cuda", "dask", "nvidia"))]


@pytest.mark.parametrize("example", ["cmake", "cuda", "iree", "make", "nki", "triton", "tvm"])
def test_another_example_runs_or_says_what_is_missing(environment, installed, tmp_path, example):
    installed("tuitune", "init", example, "study")
    ended = subprocess.run(
        [environment / "bin/tuitune", "check", "study"], cwd=tmp_path, capture_output=True, text=True
    )
    said = ended.stdout + ended.stderr
    assert "Traceback" not in said
    assert ended.returncode == 0 or re.search(r"[Ii]nstall|has no NVIDIA GPU", said), said


def test_the_demo_and_the_dashboard_run_at_the_lowest_versions(tmp_path):
    uv("venv", "--python", sys.executable, "env", cwd=tmp_path)
    lowest = ["--resolution", "lowest-direct", "--compile-bytecode", "--python", "env"]
    uv("pip", "install", *lowest, "-r", REPOSITORY / "pyproject.toml", cwd=tmp_path)
    uv("pip", "install", "--no-deps", "--python", "env", REPOSITORY, cwd=tmp_path)
    program = [str(tmp_path / "env/bin/tuitune")]
    assert "3 ok" in subprocess.check_output([*program, "demo", *SHORT_RUN], cwd=tmp_path, text=True)
    with Terminal("run", cwd=tmp_path, program=[*program, "watch"]) as terminal:
        terminal.sees("✓ ok")


def test_workers_run_under_python_3_9(project, tmp_path):
    if not (python := os.environ.get("OLDEST_PYTHON") or shutil.which("python3.9")):
        pytest.skip("needs python3.9, or OLDEST_PYTHON")
    uv("venv", "--python", python, "old", cwd=tmp_path)
    uv("pip", "install", "--python", "old", "numpy", cwd=tmp_path)
    lanes = "".join(f'[{lane}]\npython = "{tmp_path}/old/bin/python"\n' for lane in ("compile", "benchmark"))
    cases = ["", "out[0] += 1;", "*(volatile int *)0 = 1;", "usleep(15000);"]
    c_study(project, cases, extra=lanes + "[select]\nrounds = 5\n", prelude="#include <unistd.h>")
    project.write("harness.py", f"import sys\nassert sys.version_info[:2] == (3, 9)\n{DOUBLING_HARNESS}")
    project.run()
    rows = project.candidates()
    assert [row["status"] for row in rows] == ["ok", "wrong", "run_error", "ok"]
    assert "kernel.c:" in rows[2]["error"]["summary"] and "code_bytes" in rows[0]["metrics"]
    assert "Hot loops" in project.tuitune("explain", project.out).stdout
