"""A fitted rule as words, as JSON, and as code for the user's program."""
