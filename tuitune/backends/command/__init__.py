"""Any toolchain with a command line."""
