"""What a worker reads in its own process. `tracing` follows the programs that it starts."""
