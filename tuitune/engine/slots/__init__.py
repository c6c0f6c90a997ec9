"""The interface between the engine and the machines that run its jobs."""
