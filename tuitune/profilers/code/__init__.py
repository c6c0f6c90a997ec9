"""`code`: what a candidate's machine code and its compiler say of it, with no call."""
