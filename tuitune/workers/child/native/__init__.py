"""Machine code of our own: for the timing loop, and for flushing the caches."""
