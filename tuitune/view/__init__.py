"""What all viewers share: discovery, watching, filters and failure groups."""
