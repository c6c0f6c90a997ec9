"""The base class of profilers, and running one in a worker."""
