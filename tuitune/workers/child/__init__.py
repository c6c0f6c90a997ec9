"""Code that runs inside a worker: the standard library and numpy only, on Python 3.9 and later."""
