"""Triton: kernels that a study names, and those captured from a program."""
