"""`python -m tuitune`."""

from tuitune.cli.main import main

main()
