"""The study file, its space and its expressions."""
