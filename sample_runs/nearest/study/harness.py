import numpy as np


def arguments(workload, rng):
    """The kernel's arguments, by name. Each candidate gets its own copy."""
    return {
        "points": rng.standard_normal((workload["POINTS"], 16), np.float32),
        "centres": rng.standard_normal((32, 16), np.float32),
    }


def reference(arguments):
    """What the kernel should return."""
    differences = arguments["points"][:, None, :] - arguments["centres"]
    return {"return": (differences**2).sum(axis=2).min(axis=1)}
