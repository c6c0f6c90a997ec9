"""`code`: static analysis of a candidate's machine code and its compiler's remarks. The kernel is not called."""
