"""The harness's arguments, against what the C function declares."""

import ctypes

import numpy as np
import pytest

from tests.support import NO_FINALS, QUICK
from tuitune.backends import UnavailableError
from tuitune.backends.c.call import Signature

X = np.zeros(4, np.float32)
SCALE = "void scale(float *__restrict x, /* gain, */ const float alpha,\n unsigned n) {}"


class Recorder:
    def __call__(self, *values):
        self.types = [type(value) for value in values]


def passed_types(source, **arguments):
    call, _ = Signature.in_source(source, "scale", "").bind(function := Recorder(), arguments)
    call()
    return function.types


def test_a_python_number_takes_the_declared_type():
    assert passed_types(SCALE, x=X, alpha=2, n=4) == [ctypes.c_void_p, ctypes.c_float, ctypes.c_uint]


@pytest.mark.parametrize(
    "source",
    [
        "void scale(REAL *x, REAL alpha) {}",
        "void scale(ARGUMENTS) {}",
        "void scale(float *x,\n#if A\nfloat alpha\n#else\ndouble alpha\n#endif\n) {}",
        "#if A\nvoid scale(float *x, float alpha, int n) {}\n#else\nvoid scale(float *x, double alpha) {}\n#endif",
    ],
)
def test_what_the_preprocessor_decides_is_not_guessed(source):
    assert passed_types(source, x=X, alpha=2.0) == [ctypes.c_void_p, ctypes.c_double]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"x": X, "alpha": 2.0}, "takes 3 arguments"),
        ({"x": np.zeros(4), "alpha": 2.0, "n": 4}, "dtype=np.float32"),
        ({"x": X, "alpha": np.float64(2), "n": 4}, r"np.float32\(\)"),
        ({"alpha": 2.0, "x": X, "n": 4}, "in order"),
        ({"x": X, "alpha": 2.0, "n": 4.5}, "'n' is 4.5"),
    ],
)
def test_a_mismatch_is_named(arguments, said):
    with pytest.raises(UnavailableError, match=said):
        passed_types(SCALE, **arguments)


def test_cxx_with_its_library_a_float_and_data_that_the_harness_reads(project):
    project.write(
        "kernel.cpp",
        '#include <vector>\nextern "C" void scale(float *x, float alpha) { x[0] = std::vector<float>(N, alpha)[0]; }',
    )
    project.write("alpha.txt", "2.5")
    project.write(
        "harness.py",
        """
        import numpy as np
        def arguments(workload, rng):
            return {"x": np.zeros(1, np.float32), "alpha": float(open("alpha.txt").read())}
        def refrence(arguments):
            return {"x": np.float32([2.5])}
        """,
    )
    options = 'source = "kernel.cpp"\nfunction = "scale"\ninputs = ["*.txt"]\nflags = ["-O0"]'
    project.write(
        "study.toml", f'backend="c"\nharness="harness.py"\n[space]\nN=[1]\n[c]\n{options}\n{QUICK}{NO_FINALS}'
    )
    assert "Did you mean reference()?" in project.run(status=1).stderr
    project.edit("harness.py", "refrence", "reference")
    project.tuitune("resume", project.out)
    assert project.candidates()[0]["checked"]
    project.write("alpha.txt", "3.5")
    project.tuitune("resume", project.out, status=1)
    assert project.statuses() == {"wrong": 1}
