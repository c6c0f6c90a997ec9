"""A script's own results as JSON records or as folders, made into rows for the rules of tables."""
