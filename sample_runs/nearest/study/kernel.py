import numpy as np


def nearest(points, centres, CHUNK, METHOD):
    """The squared distance from each point to its nearest centre, CHUNK points at a time."""
    out = np.empty(len(points), points.dtype)
    for start in range(0, len(points), CHUNK):
        chunk = points[start : start + CHUNK]
        if METHOD == "broadcast":
            distances = ((chunk[:, None, :] - centres) ** 2).sum(axis=2)
        elif METHOD == "einsum":
            differences = chunk[:, None, :] - centres
            distances = np.einsum("pcd,pcd->pc", differences, differences)
        else:
            distances = (chunk**2).sum(axis=1)[:, None] - 2 * chunk @ centres.T + (centres**2).sum(axis=1)
        out[start : start + CHUNK] = distances.min(axis=1)
    return out
