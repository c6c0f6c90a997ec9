"""From many workloads' results to a few configurations and a rule that chooses among them."""
