import numpy as np


def arguments(workload, rng):
    """The function's arguments, in order."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {"left": rng.standard_normal((m, k), np.float32), "right": rng.standard_normal((k, n), np.float32)}


def reference(arguments):
    return {"return": arguments["left"] @ arguments["right"]}
