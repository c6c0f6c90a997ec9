import numpy as np


def arguments(workload, rng):
    """The kernel's arguments, by name. Arrays are copied to the GPU, and back for the check."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {
        "product": np.zeros((m, n), np.float16),
        "left": rng.standard_normal((m, k), np.float32).astype(np.float16),
        "right": rng.standard_normal((k, n), np.float32).astype(np.float16),
    }


def reference(arguments):
    return {"product": arguments["left"].astype(np.float32) @ arguments["right"].astype(np.float32)}
