"""`compare --race`: timing two finished runs' bests again, by turns, so that drift cancels."""
