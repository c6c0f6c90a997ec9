"""Whether the outputs of a call are right."""
