import numpy as np


def arguments(workload, rng):
    """The kernel's arguments, in order. Each candidate gets its own copy."""
    shape = (workload["N"], workload["N"])
    # NaN, so that a kernel cannot pass by counting on zeros.
    return {"out": np.full(shape, np.nan, np.float32), "in": rng.standard_normal(shape, np.float32)}


def reference(arguments):
    """What the outputs should be, by name."""
    return {"out": arguments["in"].T}
