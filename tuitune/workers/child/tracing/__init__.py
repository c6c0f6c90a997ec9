"""Finding out from Linux which files a job's programs read and write."""
