import numpy as np


def arguments(workload, rng):
    """The function's arguments, in order, with its output among them."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {
        "left": rng.standard_normal((m, k), np.float32),
        "right": rng.standard_normal((k, n), np.float32),
        "product": np.zeros((m, n), np.float32),
    }


def reference(arguments):
    return {"product": arguments["left"] @ arguments["right"]}
