"""AWS NKI."""
