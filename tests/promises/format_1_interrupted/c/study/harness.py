import numpy as np


def arguments(workload, rng):
    return {"out": np.zeros(4096, np.float32), "x": rng.standard_normal(4096, np.float32)}


def reference(arguments):
    return {"out": 2 * arguments["x"]}
