"""The seam between the engine and wherever its jobs run."""
