"""How the callable that a study's `load` returns is called."""

import numpy as np
import pytest

from tuitune.backends import Candidate
from tuitune.backends.python import PythonBackend, PythonOptions


@pytest.mark.parametrize(
    ("signature", "tile"),
    [("x, TILE=1", 8), ("renamed, TILE=1", 8), ("x, /, *, TILE", 8), ("renamed, *rest", None), ("TILE", "the array")],
)
def test_it_gets_the_parameters_that_it_names_whatever_it_calls_its_arguments(tmp_path, signature, tile):
    source = f"def load(params, workload, directory):\n    return lambda {signature}: locals().get('TILE')\n"
    (tmp_path / "kernel.py").write_text(source)
    backend = PythonBackend(PythonOptions("kernel.py"), tmp_path)
    backend.open("cpu0")
    candidate = Candidate(0, {"TILE": 8}, {}, tmp_path, tmp_path / "artifact")
    x = np.zeros(4)
    returned = backend.load(candidate, {"x": x}).call()
    assert ("the array" if returned is x else returned) == tile
