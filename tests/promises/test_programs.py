"""A program written against a release keeps working in every later one."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.surface import surface

HERE = Path(__file__).parent


@pytest.mark.parametrize("program", sorted(HERE.glob("program_*.py")), ids=lambda path: path.stem)
def test_a_released_program_still_runs(program, tmp_path):
    done = subprocess.run([sys.executable, program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_public_name_is_gone():
    assert set((HERE / "surface.txt").read_text().splitlines()) - set(surface()) == set()
