"""Finding, opening, watching and following runs, ours and other tools'."""
