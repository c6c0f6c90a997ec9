"""Results in words and as files, the same on the screen and on stdout."""
