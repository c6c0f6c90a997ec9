"""Reads other tools' results, and writes tuitune's exports."""
