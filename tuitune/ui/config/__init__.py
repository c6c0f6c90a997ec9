"""What the user sets, and the dashboard remembers: keys, themes and preferences."""
