"""What keys do on every page: filtering, steering, opening files and the like, a group to a module."""
