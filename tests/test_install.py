"""The product as it is installed: from a wheel and from a git URL, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import REPOSITORY

UV = shutil.which("uv") or shutil.which(REPOSITORY / ".tools/bin/uv")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not UV, reason="needs uv")]
# The user's own, since a test's empty cache would download everything again.
UV_ENV = dict(os.environ)
SHORT_RUN = ("--headless", "--budget", "3", "--strategy", "grid", "--out", "run")


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)

    def uv(*arguments):
        subprocess.run([UV, *map(str, arguments)], cwd=folder, env=UV_ENV, check=True)

    if request.param == "wheel":
        uv("build", "--out-dir", "dist", REPOSITORY)
        (package,) = folder.glob("dist/*.whl")
    elif (REPOSITORY / ".git").exists():
        package = f"git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--compile-bytecode", "--python", "env", "-c", REPOSITORY / "constraints.txt", package)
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
