"""A study's parameters, and the points that its constraints allow."""
