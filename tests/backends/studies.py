"""The contract's kernel doubles its input. This is what its studies share."""

import importlib.util
import shutil
import textwrap
from pathlib import Path

import pytest

from tuitune.examples import copy_example

STANDINS = Path(__file__).parent / "standins"
HAS_GPU = Path("/dev/nvidiactl").exists()

IN_PLACE_HARNESS = """
import numpy as np

def arguments(workload, rng):
    given = rng.standard_normal(256, np.float32)
    return {"out": np.zeros_like(given), "given": given%s}

def reference(arguments):
    return {"out": 2 * arguments["given"]}
"""
RETURNING_HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"given": rng.standard_normal((64, 64), np.float32)}

def reference(arguments):
    return {"return": 2 * arguments["given"]}
"""


def needs(*modules, program=None):
    """Marks a test as slow, and skips it without the toolchain."""
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    missing += [program] if program and not shutil.which(program) else []
    skip = pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")
    return lambda test: pytest.mark.slow(skip(test))


def write(folder, **files):
    """`kernel_c` becomes kernel.c."""
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(textwrap.dedent(text))


def example(project, name, space=None, finals=False):
    """An `init` study, with some of its parameters' values replaced."""
    copy_example(name, project.folder)
    lines = project.study.read_text().splitlines()
    for parameter, values in (space or {}).items():
        (at,) = (index for index, line in enumerate(lines) if line.startswith(f"{parameter} = ["))
        lines[at] = f"{parameter} = {values}"
    if not finals and "[select]" not in lines:
        lines += ["[select]", "finalists = 0"]
    project.study.write_text("\n".join(lines) + "\n")


def summaries(project):
    return [row["error"]["summary"] for row in project.candidates() if row["error"]]
