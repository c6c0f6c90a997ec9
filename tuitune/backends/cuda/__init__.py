"""CUDA C++, and the cubins that Triton builds too."""
