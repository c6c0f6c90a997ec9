import numpy as np


def arguments(workload, rng):
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {"a": rng.random((m, k), np.float32), "b": rng.random((k, n), np.float32), "c": np.zeros((m, n), np.float32)}


def reference(arguments):
    return {"c": arguments["a"] @ arguments["b"]}
