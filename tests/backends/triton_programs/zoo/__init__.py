"""In the manner of a library of kernels: relative imports, heuristics on both sides, and kernels made by a function."""
