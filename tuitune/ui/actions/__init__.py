"""The actions that work on every page, such as filtering, steering and opening files. One module for each group."""
