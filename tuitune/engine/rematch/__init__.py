"""`compare --race`: timing the bests of two finished runs again, in alternating rounds, so that drift cancels out."""
