import numpy as np

TAPS = 7


def arguments(workload, rng):
    height, width = workload["HEIGHT"], workload["WIDTH"]
    return {
        "out": np.zeros((height, width), np.float32),
        "image": rng.random((height + TAPS - 1, width + TAPS - 1), np.float32),
        "taps": rng.random((TAPS, TAPS), np.float32),
    }


def reference(arguments):
    windows = np.lib.stride_tricks.sliding_window_view(arguments["image"], (TAPS, TAPS))
    return {"out": np.einsum("yxij,ij->yx", windows, arguments["taps"])}
