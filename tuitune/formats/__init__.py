"""Other tools' results in, exports out."""
