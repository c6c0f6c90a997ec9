"""What follows the sweep: the leaders' race, warnings about the result, and `finalize`."""
