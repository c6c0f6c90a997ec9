"""Re-running rows of another tool's results, with a command that the user gives."""
