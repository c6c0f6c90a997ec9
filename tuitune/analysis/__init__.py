"""What a run's rows say. A table goes in, and plain data comes out."""
