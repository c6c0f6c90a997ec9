"""The product as it is installed: from a wheel and from a git URL, outside the checkout."""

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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed(tmp_path, source):
    def uv(*arguments):
        subprocess.run([UV, *map(str, arguments)], cwd=tmp_path, env=UV_ENV, check=True)

    if source == "wheel":
        uv("build", "--out-dir", "dist", REPOSITORY)
        (package,) = tmp_path.glob("dist/*.whl")
    elif (REPOSITORY / ".git").exists():
        package = f"git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--python", "env", "--constraint", REPOSITORY / "constraints.txt", package)

    def run(program, *arguments):
        return subprocess.run(
            [tmp_path / "env/bin" / program, *arguments], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    assert "3 ok" in run("tuitune", "demo", "--headless", "--budget", "3", "--strategy", "grid")
    script = "from tuitune.ui.themes import BUNDLED_FOLDER as folder; print(*folder.iterdir())"
    assert "site-packages/tuitune/themes/light.toml" in run("python", "-c", script)
    installed = [path.name.lower() for path in tmp_path.glob("env/lib/*/site-packages/*.dist-info")]
    assert not [name for name in installed if name.startswith(("iree", "apache", "triton", "cuda", "dask", "nvidia"))]
