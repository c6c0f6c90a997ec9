"""Recording the calls of a program's autotuned kernels. All of it runs in the interpreter that has Triton."""
