"""Vectors, the kernel cache and threads: the only place that touches LLVM."""
