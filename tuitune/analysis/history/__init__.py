"""Many runs together: which are of one study, and how each changed from the one before it."""
