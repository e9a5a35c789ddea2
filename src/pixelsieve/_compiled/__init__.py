"""Vectors, the kernel cache and threads: the only place that touches LLVM.

A kernel is a function that numba compiles to machine code. An intrinsic is a function that only
kernels can call. Its Python code runs while numba compiles: it gets the types of the arguments, and
returns its signature together with a function, `generate`, that writes its LLVM instructions (IR).
An intrinsic's docstring describes the call as a kernel sees it.
"""
