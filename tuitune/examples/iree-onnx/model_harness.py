import numpy as np

CLASSES = 16


def arguments(workload, rng):
    """The graph's inputs, in order."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    return {
        "features": rng.standard_normal((m, k), np.float32),
        "hidden_weights": rng.standard_normal((k, n), np.float32) / k**0.5,
        "output_weights": rng.standard_normal((n, CLASSES), np.float32) / n**0.5,
    }


def reference(arguments):
    hidden = np.maximum(arguments["features"] @ arguments["hidden_weights"], 0)
    scores = np.exp(hidden @ arguments["output_weights"])
    return {"return": scores / scores.sum(axis=1, keepdims=True)}
