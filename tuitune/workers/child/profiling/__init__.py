"""The seam for profilers, and running one in a worker."""
