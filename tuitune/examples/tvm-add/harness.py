import numpy as np

VECTOR_BYTES = 128


def arguments(workload, rng):
    dtype = np.dtype(workload["dtype"])
    shape = (workload["num_vectors"], VECTOR_BYTES // dtype.itemsize)
    left, right = rng.uniform(-60, 60, (2, *shape)).astype(dtype)
    return {"left": left, "right": right, "total": np.zeros(shape, dtype)}


def reference(arguments):
    return {"total": arguments["left"] + arguments["right"]}
