"""Runs a graph of filter steps on a box of an image.

- A step (`steps.py`) is one operation on whole images, such as a blur. A kernel is its compiled
  loop. `_compiled/step_abi.py` describes the arguments that all step kernels have.
- A plan (`plan.py`) puts the steps that some results need in order.
- A program (`program.py`) gives those steps their memory, and runs them.
- A sink is the kernel that takes each result, and writes it to the caller's array.

In a kernel, ``range(count if condition else 0)`` is a loop that runs only if the condition holds.
"""
