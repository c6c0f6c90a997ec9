"""Loading numpy in a process that is only a runner."""

import importlib
import os

_VARIABLE = "OPENBLAS_NUM_THREADS"


def load_numpy_without_threads() -> None:
    """A new BLAS pool spins for a while on the cores that the compilers need. Workers get the user's own setting."""
    if _VARIABLE not in os.environ:
        os.environ[_VARIABLE] = "1"
        try:
            importlib.import_module("numpy")
        finally:
            del os.environ[_VARIABLE]
