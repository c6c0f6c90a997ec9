import numpy as np
from ml_dtypes import bfloat16


def arguments(workload, rng):
    """The kernel's tensors, by name. The left one is transposed, as the tensor engine takes it."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {
        "left_t": rng.standard_normal((k, m), np.float32).astype(bfloat16),
        "right": rng.standard_normal((k, n), np.float32).astype(bfloat16),
    }


def reference(arguments):
    return {"return": arguments["left_t"].astype(np.float32).T @ arguments["right"].astype(np.float32)}
