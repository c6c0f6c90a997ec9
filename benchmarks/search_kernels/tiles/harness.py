import numpy as np


def arguments(workload, rng):
    shape = (workload["N"], workload["N"])
    return {"a": rng.random(shape, np.float32), "b": rng.random(shape, np.float32), "c": np.zeros(shape, np.float32)}


def reference(arguments):
    return {"c": arguments["a"] @ arguments["b"]}
