"""One module a toolchain."""
