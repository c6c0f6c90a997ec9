"""Turns a script's own JSON records or result folders into rows, which are then read like any table."""
