"""The runner: dispatcher, lanes and finals."""
