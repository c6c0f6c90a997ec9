"""A module for each tool whose results tuitune reads."""
