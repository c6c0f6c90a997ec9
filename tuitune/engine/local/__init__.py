"""This machine's slots: its cores, its builds and its pool."""
