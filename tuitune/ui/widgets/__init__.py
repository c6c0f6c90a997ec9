"""The dashboard's widgets, one module for each."""
